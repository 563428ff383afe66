# Parses the manuals in Perl's own library and keeps the trees. Then it prints "ready" and waits for a byte.
use strict;
use warnings;
use Config;
use Pod::Simple::SimpleTree;

my @trees = map { Pod::Simple::SimpleTree->new->parse_file($_)->root } glob "$Config{privlibexp}/{,*/}*.pm";
$| = 1;
print "ready\n";
getc;
