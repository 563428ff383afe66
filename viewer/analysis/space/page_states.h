/* The state of one process's pages, from a snapshot's Pages. Zeroed is empty. */
#pragma once

#include "common/base/vec.h"
#include "common/snapshot/sink.h"

/* The age of a page that is not known to have changed. */
enum { VMS_NEVER_CHANGED = UINT8_MAX };

struct vms_page_run {
    uint64_t address;
    size_t first, count;
};

struct vms_page {
    uint8_t state, age;
};

struct vms_page_states {
    struct vms_sink sink;
    size_t process_index, processes_seen;
    uint64_t pid; /* if `process_index` is SIZE_MAX, which lasts until that process has come */
    uint64_t page_size;
    VMS_VEC(struct vms_page_run) runs; /* by address; none if the snapshot has no pages */
    VMS_VEC(struct vms_page) pages;
};

/* The sink takes one snapshot, with its part VMS_PART_PAGES. */
struct vms_sink *vms_page_states_init(struct vms_page_states *states, size_t process_index);
/* For another snapshot of a series, in which the process may have any place or none. */
struct vms_sink *vms_page_states_init_for_pid(struct vms_page_states *states, uint64_t pid);
void vms_page_states_deinit(struct vms_page_states *states);

/* Takes over the changes that a snapshot `points` earlier knew of, so much older. */
void vms_page_states_inherit(struct vms_page_states *states, const struct vms_page_states *earlier, unsigned points);

struct vms_page_counts {
    uint64_t pages, resident, swapped, changed;
    uint8_t age; /* points since the latest change: 0 if it was since the snapshot before */
};

/* Counts the pages that the range touches. Those that the snapshot leaves out are neither resident nor swapped. */
struct vms_page_counts vms_page_states_count(const struct vms_page_states *states, uint64_t address, uint64_t size);
