#!/bin/sh
# Usage: run.sh JOBS SUITE...
# Runs Check programs side by side, shows the output of those that fail, and ends with the totals.
set -eu

jobs=$1
shift
[ $# -gt 0 ] || { echo 'no suite matches' >&2; exit 1; }

# Two for each core, since a suite spends half of its time waiting.
# shellcheck disable=SC2016 # the inner shell expands these
printf '%s\n' "$@" | xargs -P "$((jobs * 2))" -I {} sh -c '"$1" >"$1.log" 2>&1 </dev/null; echo "status $?" >>"$1.log"' sh {}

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
[ "$failed" -eq 0 ]
