#!/usr/bin/env bash
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

sleep 3600 &
target=$!
end_at_exit $target

# cpu_of PID...    in seconds, with the children that they have waited for
cpu_of() {
    for pid in "$@"; do cat "/proc/$pid/stat"; done | awk -v hz="$(getconf CLK_TCK)" '{ t += $14 + $15 + $16 + $17 } END { print t / hz }'
}
status_of() { awk -v key="$2:" '$1 == key { print $2 }' "/proc/$1/status"; }

heading 'A hundred agents on loopback'
agents=()
for i in $(seq 100); do
    start_agent "mac-$i"
    agents+=("$agent_pid")
done
vmclient --agent all take $target >/dev/null
before=$(cpu_of "${agents[@]}")
# shellcheck disable=SC2016 # the inner shell expands these
measure sh -c 'for i in $(seq 100); do vmclient --json --agent "mac-$i" take "$0" || exit 1; done' $target
between=$(cpu_of "${agents[@]}")
singly=$(calc "$cpu + $between - $before")
measure vmclient --json --agent all take $target
together=$(calc "$cpu + $(cpu_of "${agents[@]}") - $between")
row 'take --agent all: agents that answered' "$(wc -l <output)" '>=' 100
row 'its CPU, agents included, over that of 100 single takes' "$(calc "$together / $singly")" '<=' 1.5 "$together s and $singly s"
kill "${agents[@]}"

heading 'A long list'
# time_list COUNT    sets best (seconds), peak_kib and agent_kib
time_list() {
    fill_store "agent-list-$1/store/snapshots" "$1"
    # The first start builds the index, which is no part of listing.
    start_agent "list-$1"
    kill "$agent_pid" && wait "$agent_pid"
    vmclient agents remove "list-$1" >/dev/null && rm "agent-list-$1.log"
    start_agent "list-$1"
    echo 5 >"/proc/$agent_pid/clear_refs"
    best=1000000
    for _ in 1 2 3 4 5; do
        # Into a pipe, or the time would be that of filling the page cache.
        measure sh -c "vmclient --json --agent list-$1 list | wc -l"
        best=$(calc "($wall < $best ? $wall : $best)")
    done
    [ "$(cat output)" -eq "$1" ]
    agent_kib=$(status_of "$agent_pid" VmHWM)
}
time_list 10000
short=$best short_kib=$peak_kib short_agent_kib=$agent_kib
time_list 100000
row 'list of 100,000 snapshots over that of 10,000' "$(calc "$best / $short")" '<=' 12 "$best s and $short s"
row "the client's peak memory, likewise" "$(calc "$peak_kib / $short_kib")" '<=' 1.2 "$peak_kib KiB"
row "the daemon's, likewise" "$(calc "$agent_kib / $short_agent_kib")" '<=' 1.5 "$agent_kib KiB"

heading 'A thousand idle handshakes'
start_agent crowded
ulimit -Sn 2048
address=$(sed -n 's/.*listening on //p' agent-crowded.log)
(
    for _ in $(seq 1000); do
        # shellcheck disable=SC2034 # it stays open until the subshell ends
        exec {socket}<>"/dev/tcp/${address%:*}/${address##*:}"
    done
    measure vmclient --agent crowded list
    row 'seconds to serve an allowed client' "$wall" '<=' 1
    row "the daemon's peak resident MiB" "$(calc "$(status_of "$agent_pid" VmHWM) / 1024")" '<=' 32
)

heading 'Endurance: 10,000 takes from 8 clients'
start_agent busy --quota 1M
# takes COUNT
takes() {
    seq "$1" | xargs -P 8 -I {} vmclient --json --agent busy take $target >taken
    [ "$(wc -l <taken)" -eq "$1" ]
    sleep 1
}
descriptors() { find "/proc/$agent_pid/fd" -mindepth 1 | wc -l; }
takes 200
open=$(descriptors) resident=$(status_of "$agent_pid" VmRSS)
takes 10000
row 'further descriptors since the first 200' "$(($(descriptors) - open))" '<=' 0 "$open at first"
row 'further resident MiB' "$(calc "($(status_of "$agent_pid" VmRSS) - $resident) / 1024")" '<=' 2 "$resident KiB at first"
