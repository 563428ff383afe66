#!/bin/sh
# Usage: check-imports.sh OBJECT...
# An object that was compiled against Apple's headers may call only what means the same in glibc. Others link too, but
# with the wrong constants and structures.
set -eu

safe='^(vms_.*|fake.*|__(asan|ubsan|sanitizer|(start___|stop___)?sancov|gcov|llvm).*|llvm_.*|_GLOBAL_OFFSET_TABLE_|__error|issetugid|dladdr'
safe="$safe|abort|bcmp|bsearch|free|qsort|snprintf|mem(cmp|cpy|move|set)|str(cmp|len|nlen|rchr))\$"

wrong=$(nm "$@" | awk -v safe="$safe" '
    NF == 2 && $1 == "U" { used[$2] = 1 }
    NF == 3 { defined[$3] = 1 }
    END { for (name in used) if (!(name in defined) && name !~ safe) print name }')
[ -z "$wrong" ] || {
    printf 'neither faked nor safe to take from glibc:\n%s\n' "$wrong" >&2
    exit 1
}
