#!/usr/bin/env bash
# From a live heap to named stacks, over TLS and with every block kept. LARGE=0 leaves out the 50 million blocks, which
# need about 8 GiB.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

ROUNDS=${ROUNDS:-3}
LARGE=${LARGE:-1}

least() { sort -n "$1" | sed -n 1p; }
first() { sed -n 1p "$1"; }

# The CPU seconds of the daemon and its workers so far.
agent_cpu() { awk -v ticks="$(getconf CLK_TCK)" '{ print ($14 + $15 + $16 + $17) / ticks }' "/proc/$agent_pid/stat"; }

# compare LABEL TIMES REFERENCE TARGET    a row for the first take, which is the one that users get, and one for the best
compare() {
    local which
    for which in first:first best:least; do
        local seconds reference
        seconds=$("${which#*:}" "$2") reference=$(least "$3")
        row "${which%:*} take: $1" "$(calc "$seconds / $reference")" '<=' "$4" "$seconds s and $reference s"
    done
}

# take NAME    adds to NAME.wall and NAME.cpu
take() {
    local before
    before=$(agent_cpu)
    measure vmclient --agent lab take "$target" --name "$1"
    grep -q 'a0 \|b0 ' output
    echo "$wall" >>"$1.wall"
    printf '%s\n' "$(calc "$cpu + $(agent_cpu) - $before")" >>"$1.cpu"
}

start_agent lab --quota 4G
heaptrack -o trace hold 5000000 </dev/null >/dev/null 2>&1
start_target vmagent run hold 5000000
for _ in $(seq "$ROUNDS"); do
    measure heaptrack_print trace.*
    echo "$wall" >>print.wall
    echo "$cpu" >>print.cpu
    take small
done
finish_target

heading 'take of 5 million blocks'
compare "time, over heaptrack_print's" small.wall print.wall 2
compare "CPU of agent and client, over heaptrack_print's" small.cpu print.cpu 2
vmclient download lab:small@0 -o small.vmsnap >/dev/null
row 'bytes a block on disk, for this regular heap' "$(calc "$(wc -c <small.vmsnap) / 5000000")" '<=' 8

start_target vmagent run stalls 5000000
take busy
finish_target
row 'longest stall of a busy target, in ms' "$(sed -n 's/^longest //p' target.log)" '<=' 10

if [ "$LARGE" = 0 ]; then exit; fi
heading 'take of 50 million blocks'
start_target vmagent run hold 50000000
for _ in $(seq "$ROUNDS"); do take large; done
finish_target
compare 'time, over the best of 5 million' large.wall small.wall 12
compare 'CPU, over the best of 5 million' large.cpu small.cpu 12
row "the client's MiB in take" "$(calc "$peak_kib / 1024")" '<=' 256
measure vmclient download lab:large -o large.vmsnap
row 'in download' "$(calc "$peak_kib / 1024")" '<=' 256 "$wall s"
measure vmclient top large.vmsnap
row 'in top' "$(calc "$peak_kib / 1024")" '<=' 256 "$wall s"
measure vmclient top large.vmsnap --by size
row 'in top --by size, which reads every block' "$(calc "$peak_kib / 1024")" '<=' 256 "$wall s"
