#!/usr/bin/env bash
# The memory of the recorder's regions, as the kernel counts it.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

PAIRS=${PAIRS:-100000000}

recorder_bytes() { vmclient take "$target" --no-store --json | jq .footprint_parts.recorder; }

heading "Recorder memory, as a share of 40 bytes a block plus 16 MiB"
for allocator in glibc jemalloc; do
    library=
    if [ $allocator = jemalloc ]; then library=libjemalloc.so.2; fi
    for case in 8:3000000 64:3000000 1024:500000 32768:100000 1048576:10000; do
        size=${case%:*} count=${case#*:}
        LD_PRELOAD=$library start_target vmagent run hold "$count" "$size"
        bytes=$(recorder_bytes)
        finish_target
        row "$allocator, $count blocks of $size bytes" "$(calc "$bytes / (40 * $count + 16 * 2^20)")" '<=' 1 \
            "$(calc "$bytes / 2^20") MiB, $(calc "$bytes / $count") bytes a block"
    done
done

heading "Recorder memory after $PAIRS pairs, over that after a hundredth of them"
for case in 'same:freed by the same thread' 'other:freed by another thread' 'brief:in threads that come and go'; do
    start_target vmagent run pairs "$PAIRS" "${case%:*}"
    early=$(recorder_bytes)
    nudge_target
    wait_for target.log 'done'
    late=$(recorder_bytes)
    finish_target
    row "${case#*:}" "$(calc "$late / $early")" '<=' 1.1 "$((early / 1024)) KiB, then $((late / 1024)) KiB"
done
