#!/usr/bin/env bash
# The size of a snapshot with every block, for the irregular heaps of real programs.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

# size_of LABEL COMMAND...
size_of() {
    local label=$1 blocks bytes
    shift
    start_target vmagent run -- "$@"
    blocks=$(vmclient take "$target" --no-store --json -o heap.vmsnap | jq .heap.blocks)
    finish_target
    bytes=$(wc -c <heap.vmsnap)
    rm heap.vmsnap
    row "$label" "$(calc "$bytes / $blocks")" '<=' 8 "$blocks blocks in $((bytes / 1024)) KiB"
}

heading 'Bytes a block on disk, with stacks, names and regions'
PYTHONMALLOC=malloc size_of "python3, holding the syntax trees of its library" \
    "$(PATH=/usr/bin:$PATH command -v python3)" "$BENCH/workloads/syntax_trees.py"
size_of 'perl, holding the parsed manuals of its library' perl "$BENCH/workloads/manuals.pl"
