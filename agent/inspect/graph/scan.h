/* Which blocks can still be reached. Any bytes that spell an address in a block count as a reference to it, wherever
 * they start and whatever the bits above the address hold.
 *
 * Reading only copies out the words that may be pointers, in order of address, so a process need be stopped for that
 * step alone. Marking then follows them. */
#pragma once

#include "agent/target/target.h"
#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/spans.h"
#include "snapshot.pb-c.h"

struct vms_scan_memory {
    struct vms_target *target;
    const vms_spans *written; /* tidy; the rest is taken to hold no pointers */
    uint64_t deadline_ns;     /* of vms_monotonic_ns */
};

/* Set in a word that is likely a mere number, and so counts only if it points to about the start of a block. */
#define VMS_DOUBTFUL (UINT64_C(1) << 63)
/* Every allocator gives at least this much, so a tag in the low bits leads no further. */
enum { VMS_SMALLEST_BLOCK = 8 };

/* Zeroed is empty. */
struct vms_leak_scan {
    vms_spans blocks;
    bool blocks_may_adjoin;  /* the allocator puts no header between them */
    VMS_VEC(uint64_t) words; /* those of each block in turn, then those of the roots */
    size_t *first_word;      /* for each block, and for the roots */
    bool *is_bare_header;    /* for each block: it is tiny and all zeros, as the count before an empty array is */
    uint8_t *states;         /* for each block, once marked */
    uint64_t unreadable_bytes;
};

/* Add every block, then sort, read and mark. A block of no bytes is given one, so that it can be pointed to. */
void vms_leak_scan_add_block(struct vms_leak_scan *scan, uint64_t address, uint64_t size);
void vms_leak_scan_sort(struct vms_leak_scan *scan);
/* read.c. The roots are tidy. `values` are roots from outside the memory, such as registers. False at the deadline. */
bool vms_leak_scan_read(struct vms_leak_scan *scan, const struct vms_scan_memory *memory, const vms_spans *roots,
                        const struct vms_buffer *values);
/* A block that only lost blocks lead to is indirectly lost. Of a lost cycle, the lowest block counts as lost. Returns
 * whether any is lost. */
bool vms_leak_scan_mark(struct vms_leak_scan *scan);
/* Not scanned, unless such a block has been marked. `hint` is the caller's, and speeds up ascending queries. */
Vms__LeakState vms_leak_scan_state(const struct vms_leak_scan *scan, uint64_t address, size_t *hint);
void vms_leak_scan_deinit(struct vms_leak_scan *scan);
