/* Recorded programs, and their heaps as the agent's capture gives them. */
#pragma once

#include "common/base/vec.h"
#include "common/snapshot/checker.h"
#include "common/snapshot/columns.h"
#include "tests/support/process.h"
#include "tests/support/suite.h"

/* Starts a program under the recorder and waits until it prints "ready". */
#define RECORD(...) vms_test_ready(START(VMAGENT, "run", "--", __VA_ARGS__))
struct vms_test_process *vms_test_ready(struct vms_test_process *process);

struct vms_test_frame {
    const char *function, *file, *image; /* "" if unknown */
    bool inlined;
};

struct vms_test_stack {
    size_t first_frame, frame_count; /* in `stack_frames` */
    uint32_t caller;
};

typedef VMS_VEC(struct vms_block) vms_test_blocks;

/* Definitions are indexed by their keys. */
struct vms_test_heap {
    struct vms_sink sink;
    struct vms_checker checker;
    vms_test_blocks blocks, mappings;
    VMS_VEC(const char *) images;
    VMS_VEC(struct vms_test_frame) frames;
    VMS_VEC(struct vms_test_stack) stacks;
    VMS_VEC(uint32_t) stack_frames;
    VMS_VEC(Vms__Thread) threads;
    Vms__Heap totals;
    bool recorded;
    const char *missing; /* a line of "what: why; hint" for each */
};

/* For this test and what it starts. Unpacking the C library's is most of the cost of a snapshot. */
void vms_test_forgo_system_debug_files(void);

/* These forgo them too, and last until the next of either. The first returns NULL if the capture fails. */
struct vms_test_heap *vms_test_try_capture(pid_t pid, struct vms_error *err);
struct vms_test_heap *vms_test_capture(pid_t pid);

/* The block's frame at a depth, counted from the leaf; NULL beyond the outermost. */
const struct vms_test_frame *vms_test_frame(const struct vms_test_heap *heap, const struct vms_block *block,
                                            size_t depth);
/* Its functions, leaf first, each followed by ';'. */
const char *vms_test_stack(const struct vms_test_heap *heap, const struct vms_block *block);

/* The blocks that a function allocated itself. */
struct vms_test_share {
    uint64_t blocks, bytes;
    const struct vms_block *first;
};
struct vms_test_share vms_test_share(const struct vms_test_heap *heap, const char *function);
/* The same of raw mappings. */
struct vms_test_share vms_test_mapped(const struct vms_test_heap *heap, const char *function);

#define ASSERT_HOLDS(heap, function, count, size)                                             \
    do {                                                                                      \
        struct vms_test_share share_ = vms_test_share(heap, function);                        \
        ck_assert_msg(share_.blocks == (uint64_t)(count) && share_.bytes == (uint64_t)(size), \
                      "%s holds %ju blocks of %ju bytes", function, (uintmax_t)share_.blocks, \
                      (uintmax_t)share_.bytes);                                               \
    } while (0)

/* The stack of a function's first block, which must exist. */
const char *vms_test_stack_of(const struct vms_test_heap *heap, const char *function);
