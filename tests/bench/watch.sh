#!/usr/bin/env bash
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

heading 'A watch at 1 s of 1,000 regions and 100,000 blocks from 4,096 stacks'
mkfifo input
vmagent run -- crowded 100000 1000 <>input >crowded.log &
target=$!
end_at_exit $target
wait_for crowded.log ready

# The client waits for its embedded agent, that for its broker and that for its worker, so all four are counted.
points=20
measure vmclient watch $target --name bench --count $points --json
row 'CPU, as a percentage of one core' "$(calc "100 * $cpu / $points")" '<=' 3
row 'KiB a point' "$(calc "$(cat "$VMSNAP_HOME"/store/snapshots/* | wc -c) / $points / 1024")" '<=' 20
