#!/usr/bin/env bash
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

# look LABEL COMMAND...    the command holds 1 GiB, and grows a little
look() {
    local label=$1
    shift
    start_target "$@"
    # The client waits for its embedded agent, that for its broker and that for its worker, so all four are counted.
    measure vmclient why "$target" --passive --name passive
    row "$label: CPU, as a percentage of one core" "$(calc "100 * $cpu / $wall")" '<=' 3
    measure vmclient why "$target" --name whole
    local ended last
    ended=$(date +%s.%N)
    last=$(vmclient --json list | jq -rs 'map(select(.name == "whole")) | last.time')
    row "$label: seconds from the last snapshot to the verdict" "$(calc "$ended - $(date -d "$last" +%s.%N)")" '<=' 2 \
        "$(grep -c refers "$SCRATCH/output") held"
    kill "$target"
    rm -r "$VMSNAP_HOME"
}

heading 'vmclient why on a process of 1 GiB in a million blocks'
look 'not recorded' "$BUILD/tests/targets/linux/planted" large
look 'recorded' vmagent run -- "$BUILD/tests/targets/linux/planted" large
