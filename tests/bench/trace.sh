#!/usr/bin/env bash
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

heading 'trace -o of a loop in awk'
loop() { echo "BEGIN { for (i = 0; i < $1; i++) sum += i }"; }
measure sh -c "valgrind -q --tool=lackey --trace-mem=yes --log-fd=1 awk '$(loop 10000)' | cat >/dev/null"
lackey_cpu=$cpu
measure vmclient trace -o short.vmsnap awk "$(loop 10000)"
row 'CPU, over that of lackey piped into cat' "$(calc "$cpu / $lackey_cpu")" '<=' 1.5
short_kib=$peak_kib
measure vmclient trace -o long.vmsnap awk "$(loop 50000)"
row 'Peak memory of a loop five times as long, over that' "$(calc "$peak_kib / $short_kib")" '<=' 1.2
row 'The same for the size of the file' "$(calc "$(wc -c <long.vmsnap) / $(wc -c <short.vmsnap)")" '<=' 2
