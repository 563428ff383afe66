#!/bin/sh
# Usage: check-layers.sh OBJECTS SOURCE...
# Checks every include against tests/layers.txt, and fails on a cycle of files. A header depends on what it includes,
# and a source file on what it calls. Calls obey the layers too. They are read from each SOURCE's object file.
set -eu
objects=$1
shift

edges=$(mktemp)
trap 'rm -f "$edges"' EXIT

# Both print a line for each dependency: FILE USED_FILE [SYMBOL].
includes() {
    find agent common viewer -name '*.[ch]' -exec grep -HE '^#include "(agent|common|viewer|tests)/' {} + |
        awk -F '[:"]' '{ print $1, $3 }'
}

# The recorder's library and the two programs may each define a name, so the nearest definition counts.
calls() {
    for source in "$@"; do
        "${NM:-nm}" -gP "$objects/${source%.c}.o" | sed -n "s|^_*\(vms_[^ ]*\) \(.\).*|$source \1 \2|p"
    done | awk '
        function shared_length(a, b,    n) {
            while (n < length(a) && substr(a, n + 1, 1) == substr(b, n + 1, 1))
                n++
            return n
        }
        $3 == "U" { user[++uses] = $1; name[uses] = $2; next }
        { owners[$2] = owners[$2] " " $1 }
        END {
            for (i = 1; i <= uses; i++) {
                count = split(owners[name[i]], owner, " ")
                best = 1
                for (j = 2; j <= count; j++)
                    if (shared_length(user[i], owner[j]) > shared_length(user[i], owner[best]))
                        best = j
                if (count)
                    print user[i], owner[best], name[i]
            }
            if (!uses) {
                print "check-layers.sh: there are no object files" >"/dev/stderr"
                exit 1
            }
        }'
}

calls "$@" >"$edges"
includes >>"$edges"

status=0
awk '
    function layer_of(path) {
        while (sub("/[^/]*$", "", path))
            if (path in known)
                return path
    }
    function complain(text) {
        print text
        failed = 1
    }
    # A folder above the row stands only for itself, so that siblings stay apart.
    function allow(name,    earlier, found) {
        for (earlier in known)
            if (earlier == name || (index(earlier, name "/") == 1 && index(row, name "/") != 1))
                found = allowed[row, earlier] = 1
        if (!found)
            complain("tests/layers.txt:" FNR ": " name " is not an earlier row")
    }
    FNR == NR {
        if (/^#/)
            next
        first = 1
        if (sub(":$", "", $1)) {
            known[row = $1]
            first = 2
        }
        for (i = first; i <= NF; i++)
            allow($i)
        next
    }
    layer_of($1) != layer_of($2) && !((layer_of($1), layer_of($2)) in allowed) {
        complain($1 ": " layer_of($1) " may not use " $2 (NF > 2 ? " (" $3 ")" : ""))
    }
    END { exit failed }' tests/layers.txt "$edges" || status=1

# The BSD version names the files of a cycle without failing.
cycles=$(cut -d ' ' -f 1,2 "$edges" | sort -u | tsort 2>&1 >/dev/null) || true
if [ -n "$cycles" ]; then
    echo "$cycles" | sed 's/.*input contains a loop.*/These files depend on each other:/; s/^tsort: /    /'
    status=1
fi
exit "$status"
