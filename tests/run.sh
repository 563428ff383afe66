#!/bin/sh
# Usage: run.sh JOBS SUITE...
# Runs Check programs side by side, shows the output of those that fail, and ends with the totals.
# With VMSNAP_STRICT=1, a skip also fails the run unless expected-skips.txt lists it.
set -eu

jobs=$1
shift
[ $# -gt 0 ] || { echo 'no suite matches' >&2; exit 1; }

# Two for each core, since a suite spends half of its time waiting.
# shellcheck disable=SC2016 # the inner shell expands these
printf '%s\n' "$@" | xargs -P "$((jobs * 2))" -I {} sh -c '"$1" >"$1.log" 2>&1 </dev/null; echo "status $?" >>"$1.log"' sh {}

# Usage: unexpected_skips SUITE     reads lines of "skipped: TEST: REASON"
unexpected_skips() {
    awk -v suite="${1##*/}" '
        FNR == NR { expected[$0]; next }
        sub(/^skipped: /, "") {
            reason = substr($0, index($0, ": ") + 2)
            if (!((suite ": " reason) in expected || ("*: " reason) in expected))
                print "    " suite ": " $0
        }' "$(dirname "$0")/expected-skips.txt" "$1.log"
}

passed=0 failed=0 skipped=0
for suite in "$@"; do
    totals=$(grep '^[0-9]*%: Checks: ' "$suite.log" | tail -n 1)
    ran=$(echo "$totals" | awk '{ print $3 + 0 }')
    bad=$(echo "$totals" | awk '{ print $5 + $7 }')
    skips=$(grep -c '^skipped: ' "$suite.log" || true)
    printf '%-36s %s\n' "${suite##*/tests/}" "$totals"
    if [ "$(tail -n 1 "$suite.log")" = 'status 0' ]; then
        grep '^skipped: ' "$suite.log" | sort -u || true
    else
        cat "$suite.log"
        [ "$bad" -gt 0 ] || { bad=1 ran=$((ran + 1)); }
    fi
    passed=$((passed + ran - bad - skips)) failed=$((failed + bad)) skipped=$((skipped + skips))
done

echo "$passed passed, $failed failed, $skipped skipped"
if [ "${VMSNAP_STRICT:-}" = 1 ]; then
    unexpected=$(for suite in "$@"; do unexpected_skips "$suite"; done)
    if [ -n "$unexpected" ]; then
        printf 'These tests may not skip:\n%s\n' "$unexpected"
        echo 'hint: give them what they need, or list them in tests/expected-skips.txt; VMSNAP_STRICT=0 allows any skip'
        exit 1
    fi
fi
[ "$failed" -eq 0 ]
