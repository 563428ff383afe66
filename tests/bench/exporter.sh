#!/usr/bin/env bash
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

heading 'A scrape of the exporter'
start_agent lab
vmclient --agent lab watch $$ --name bench --every 1h --detach >/dev/null
vmclient exporter --listen 127.0.0.1:0 2>exporter.log &
exporter=$!
end_at_exit $exporter
wait_for exporter.log 'listening on'
url=http://$(sed -n 's/.*listening on //p' exporter.log)/metrics
echo "user = vmsnap:$(vmclient exporter --show-password)" >curl.conf

ticks() { awk '{ sum += $14 + $15 } END { print sum }' "/proc/$agent_pid/stat" "/proc/$exporter/stat"; }
scrapes=50
scrape_ms() {
    local before
    before=$(ticks)
    for _ in $(seq $scrapes); do
        curl -qsf -K curl.conf --noproxy '*' -o page "$url" && grep -q ^vmsnap_footprint_bytes page || return 1
    done
    calc "($(ticks) - $before) * 1000 / $(getconf CLK_TCK) / $scrapes"
}

short=$(scrape_ms)
# A scrape reads only the index, so a week of points at 1 s is copies of the one row there.
sqlite3 "$SCRATCH/agent-lab/store/index.sqlite" 'INSERT INTO snapshot SELECT id + value, name, owner, time, size, summary,
    expirable, from_program, sequence + value, thin_rank + value, heap, footprint FROM snapshot, generate_series(1, 604799)'
long=$(scrape_ms)
row 'CPU of agent and exporter with 604,800 points, over one point' "$(calc "$long / $short")" '<=' 1.5 "$long ms"
