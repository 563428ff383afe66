/* What a search for leaks needs of the system. linux/ and darwin/ implement it. */
#pragma once

#include "agent/platform/threads.h"
#include "common/base/buffer.h"
#include "common/base/spans.h"

struct vms_stopped_thread {
    uint64_t id;
    struct vms_registers registers;
    bool has_no_frames_below; /* its stack pointer, as far as is known */
};

struct vms_root_clues {
    const struct vms_stopped_thread *threads;
    size_t thread_count;
    vms_spans *blocks;       /* the live ones, ascending; their ends may be moved to where the allocator has them */
    bool blocks_are_partial; /* so the allocator's memory must be a root, since any of it may be a live block */
    bool is_recorded;
};

/* In any order, and they may overlap. */
struct vms_roots {
    /* Data, the live part of each stack, thread-local storage and raw mappings; not the allocator's heaps and metadata,
     * nor the recorder's. The caller removes the blocks, and adds the registers and the recorded raw mappings. */
    vms_spans roots;
    /* All that the process may have stored a pointer in, heap included. Nothing else is read, of a root or a block, so
     * leave out pages that were never touched, and devices. */
    vms_spans written;
    /* Words that the kernel keeps for the process, such as the data of the events that it waits for. */
    struct vms_buffer values;
    const char *why_some_are_hidden; /* or NULL */
    bool blocks_may_adjoin;          /* some are of an allocator that puts no header between them */
};

/* Runs while all threads are stopped. */
bool vms_target_roots(struct vms_target *target, const struct vms_root_clues *clues, struct vms_roots *out,
                      struct vms_error *err);

/* Whether that return address, in that image, is the outermost one of a thread as the system starts it. */
bool vms_target_starts_thread(struct vms_target *target, uint64_t thread, const struct vms_code_image *image,
                              uint64_t address);
