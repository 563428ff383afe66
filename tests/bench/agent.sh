#!/usr/bin/env bash
# The regions of a process with very many, and a daemon with nothing to do. Both read /proc.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

ROUNDS=${ROUNDS:-7}

least() { cut -d' ' -f"$2" "$1" | sort -n | sed -n 1p; }
resident_mib() { awk '/^VmRSS/ { print $2 / 1024 }' "/proc/$agent_pid/status"; }
cpu_ms() { cat "/proc/$agent_pid"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.3f", sum / 1e6 }'; }

start_target maps 60000
for _ in $(seq "$ROUNDS"); do
    tree_cpu cat "/proc/$target/smaps" >>cat.runs
    tree_cpu vmclient take "$target" --no-store >>take.runs
done
heading 'take of 60,000 regions through the embedded agent, over cat of smaps'
row time "$(calc "$(least take.runs 1) / $(least cat.runs 1)")" '<=' 1.5 "$(least take.runs 1) s and $(least cat.runs 1) s"
row CPU "$(calc "$(least take.runs 2) / $(least cat.runs 2)")" '<=' 1.5 "$(least take.runs 2) s and $(least cat.runs 2) s"

heading 'An idle daemon'
start_agent lab
row 'resident MiB when new' "$(resident_mib)" '<=' 8
vmclient --agent lab take "$target" >/dev/null
sleep 1
row 'resident MiB after serving that take' "$(resident_mib)" '<=' 8
before=$(cpu_ms)
sleep 5
row 'ms of CPU in 5 s' "$(calc "$(cpu_ms) - $before")" '<=' 0
