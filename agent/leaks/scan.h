/* Which blocks can still be reached. Any aligned word that points into a block counts as a reference to it.
 *
 * Reading only copies out the words that may be pointers, in order of address, so a process need be stopped for that
 * step alone. Marking then follows them. */
#pragma once

#include "agent/leaks/spans.h"
#include "common/base/error.h"
#include "snapshot.pb-c.h"

struct vms_scan_memory {
    /* Returns how many bytes it read before the first unreadable page. */
    size_t (*read)(void *context, uint64_t address, void *data, size_t size);
    void *context;
    const vms_spans *written; /* tidy; the rest is taken to hold no pointers */
    uint64_t deadline_ns;     /* of vms_monotonic_ns */
    uint64_t spare_bits;      /* cleared in every word */
};

/* Zeroed is empty. */
struct vms_leak_scan {
    vms_spans blocks;
    VMS_VEC(uint64_t) words; /* those of each block in turn, then those of the roots */
    size_t *first_word;      /* for each block, and for the roots */
    uint8_t *states;         /* for each block, once marked */
    uint64_t unreadable_bytes;
};

/* Add every block, then sort, read and mark. A block of no bytes is given one, so that it can be pointed to. */
void vms_leak_scan_add_block(struct vms_leak_scan *scan, uint64_t address, uint64_t size);
void vms_leak_scan_sort(struct vms_leak_scan *scan);
/* The roots are tidy. False at the deadline. */
bool vms_leak_scan_read(struct vms_leak_scan *scan, const struct vms_scan_memory *memory, const vms_spans *roots);
/* For a register. It follows the reading. */
void vms_leak_scan_add_root_word(struct vms_leak_scan *scan, uint64_t word);
/* A block that only lost blocks lead to is indirectly lost. Of a lost cycle, the lowest block counts as lost. */
void vms_leak_scan_mark(struct vms_leak_scan *scan);
/* Not scanned, unless such a block has been marked. `hint` is the caller's, and speeds up ascending queries. */
Vms__LeakState vms_leak_scan_state(const struct vms_leak_scan *scan, uint64_t address, size_t *hint);
void vms_leak_scan_deinit(struct vms_leak_scan *scan);
