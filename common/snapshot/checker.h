/* The rules of a stream of elements. What passes can be used unchecked: every key is defined, a Header and a Process
 * come first, columns agree in length, and contents arrive in order. Strings may still be NULL, and enums unknown. */
#pragma once

#include "common/snapshot/sink.h"

/* Zeroed, with `parts` set, it is ready. It takes any number of snapshots in a row. */
struct vms_checker {
    uint32_t parts; /* those that the stream carries */
    bool in_snapshot;
    struct vms_stream_counts {
        uint64_t processes, regions, stacks, blocks, content_bytes;
    } counts;
    struct vms_process_keys {
        uint32_t images, frames, stacks, threads, classes, size_totals;
        bool stack_may_continue;
        uint64_t contents_address, contents_end;
    } defined;
};

bool vms_checker_check(struct vms_checker *checker, const Vms__Element *element, struct vms_error *err);
/* Fills in the error for a snapshot that breaks the format, and returns false. */
bool vms_fail_damaged(struct vms_error *err, const char *what);
