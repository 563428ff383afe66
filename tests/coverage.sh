#!/bin/sh
# Usage: coverage.sh BUILD FLOOR PROGRAM...
# Sums the counts in BUILD/counts into line coverage of agent, common and viewer, and fails below FLOOR per cent.
set -eu

build=$1 floor=$2
shift 2
first=$1
shift
for program in "$@"; do
    set -- "$@" "-object=$program"
    shift
done

llvm-profdata merge -sparse -o "$build/counts.profdata" "$build"/counts/*.profraw
# It warns of "mismatched data" for inline functions that a file includes without using. No line is lost by that.
llvm-cov export -format=lcov -instr-profile="$build/counts.profdata" "$first" "$@" agent common viewer >"$build/coverage.lcov"

awk -F '[:,]' -v root="$(pwd -P)/" -v floor="$floor" -v files="$build/coverage.txt" '
    function row(name, reached, all) { return sprintf("%5.1f%% %6d of %6d lines  %s", 100 * reached / all, reached, all, name) }
    $1 == "SF" { file = substr($0, 4 + length(root)); split(file, path, "/"); lines = hits = 0 }
    $1 == "DA" { lines++; hits += $3 > 0 }
    $1 == "end_of_record" && lines {
        print row(file, hits, lines) | "sort -n >" files
        part_lines[path[1]] += lines; part_hits[path[1]] += hits
        all_lines += lines; all_hits += hits
    }
    END {
        for (i = 1; i <= split("agent common viewer", parts, " "); i++)
            print row(parts[i], part_hits[parts[i]], part_lines[parts[i]])
        print row("in all; " files " lists the files", all_hits, all_lines)
        if (100 * all_hits < floor * all_lines) {
            print "That is below the floor of " floor "%."
            exit 1
        }
    }' "$build/coverage.lcov"
