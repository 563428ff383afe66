#!/bin/sh
# Usage: check-doctor.sh FOLDER SUBJECT...
# Fails unless each subject is `ok` in what `vmagent doctor --save` wrote. The doctor itself lets a `note` pass.
set -eu
results=$1/results.txt
shift
status=0
for subject in "$@"; do
    grep -qF "$(printf 'ok    %-22s  ' "$subject")" "$results" || { echo "$subject is not ok in $results" >&2; status=1; }
done
exit "$status"
