#!/usr/bin/env bash
# The terminal viewer on the largest snapshots that it is meant for.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

enter=$(printf '\r')
escape=$(printf '\033')
# Every view, with its zooms, sorts, searches and colourings, and then some of them against a baseline.
tour="2hh+-3jjG+JSSSSSS04jjl$enter-/n_49${enter}n${escape}f5jGf5Ggcejj${enter}G$escape-+6+++Lc+cvv0<b>4e5G6"
# One run is too short for the clock of time(1).
runs=10

heading 'The terminal viewer, at 200 by 60'
while read -r shape label; do
    large_snapshot "$shape" large.vmsnap
    measure sh -c "for _ in \$(seq $runs); do vmclient top ./large.vmsnap || exit; done"
    top=$cpu
    measure sh -c "for _ in \$(seq $runs); do time_tui ./large.vmsnap || exit; done"
    row "$label: CPU to open, over that of top" "$(calc "$cpu / $top")" '<=' 2 \
        "$(awk "BEGIN { printf \"%.0f ms against %.0f ms\", $cpu * 1000 / $runs, $top * 1000 / $runs }")"
    measure time_tui ./large.vmsnap "$tour"
    read -r longest _ <"$SCRATCH/output"
    row "$label: the slowest key or redraw, ms" "$longest" '<=' 50 "$((peak_kib / 1024)) MiB at most"
done <<'SHAPES'
blocks 5 million blocks
tree 1 million nodes
regions 60,000 regions
series 10,000 points
SHAPES
