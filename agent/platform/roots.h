/* What a search for leaks needs of the system. linux/ and darwin/ implement it. */
#pragma once

#include "agent/leaks/spans.h"
#include "agent/platform/threads.h"

struct vms_root_clues {
    const struct vms_registers *threads;
    size_t thread_count;
    const vms_spans *blocks; /* the live ones, ascending */
    bool blocks_are_partial; /* so the allocator's memory must be a root, since any of it may be a live block */
};

/* In any order, and they may overlap. */
struct vms_roots {
    /* Data, the live part of each stack, thread-local storage and raw mappings; not the allocator's memory and books,
     * nor the recorder's. The caller removes the blocks, and adds the registers and the recorded raw mappings. */
    vms_spans roots;
    /* All that the process may have stored a pointer in, heap included. Nothing else is read, of a root or a block, so
     * leave out pages that were never touched, and devices. */
    vms_spans written;
    /* The bits of a pointer that may hold a signature, a tag or flags, and are no part of its address. */
    uint64_t spare_bits;
};

/* Runs as the target's user, while all threads are stopped. */
bool vms_target_roots(struct vms_target *target, const struct vms_root_clues *clues, struct vms_roots *out,
                      struct vms_error *err);

/* The system's own leak tools, ending with NULL: heap sources (agent/capture/source.h) whose blocks and totals come
 * with their leak states. They are tried, with the process running and not attached, if we cannot scan it. */
extern const struct vms_source *const vms_platform_leak_tools[];
