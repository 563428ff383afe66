#!/usr/bin/env bash
# The HTML report on the largest snapshots that it is meant for, in headless Chromium.
root=$(cd "$(dirname "$0")/../.." && pwd)
MAKEFLAGS='' make -s -C "$root" report-tools >/dev/null || exit
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

heading 'The report, at 1440 by 860'
while read -r shape label; do
    large_snapshot "$shape" large.vmsnap
    measure vmclient report ./large.vmsnap -o large.html
    row "$label: size, MB" "$(calc "$(wc -c <large.html) / 1000000")" '<=' 25 \
        "written in $cpu s of CPU and $((peak_kib / 1024)) MiB"
    node "$root/tests/report/time.js" large.html >timings </dev/null
    read -r opening redraw first step <timings
    row "$label: CPU to open, s" "$opening" '<=' 3 "a view's first drawing adds up to $first ms"
    row "$label: CPU of the slowest redraw, ms" "$redraw" '<=' 50 "$step"
done <<'SHAPES'
blocks 5 million blocks
tree 1 million nodes
regions 60,000 regions
series 10,000 points
SHAPES
