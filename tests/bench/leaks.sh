#!/usr/bin/env bash
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

blocks=2000000
heading 'Leaks and the heap walk, on 2 million blocks'
# hold_blocks NAME [COMMAND...]    sets target
hold_blocks() {
    local name=$1
    shift
    mkfifo "$name.input"
    "$@" hold $blocks <>"$name.input" >"$name.log" &
    target=$!
    end_at_exit $target
    wait_for "$name.log" ready
}
paused_seconds() { calc "$(sed 's/.*"paused_ns": *\([0-9]*\).*/\1/' "$SCRATCH/output") / 1e9"; }

hold_blocks recorded vmagent run --
measure vmclient take $target --no-store --json
recorded_cpu=$cpu
measure vmclient take $target --no-store --json --find-leaks
row 'CPU of take --find-leaks, over that of take' "$(calc "$cpu / $recorded_cpu")" '<=' 4 "$cpu s"
row 'its pause, over its whole time' "$(calc "$(paused_seconds) / $wall")" '<=' 0.6 "$(paused_seconds) s"

if [ "$(uname -s)" = Linux ]; then
    hold_blocks bare env
    measure vmclient take $target --no-store --json
    row 'CPU of a take that walks the heap, over a recorded one' "$(calc "$cpu / $recorded_cpu")" '<=' 2 "$cpu s"
fi
