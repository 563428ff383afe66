/* The state of each page. Which pages changed is learnt by comparing checksums, which works on every kernel. */
#pragma once

#include "agent/platform/platform.h"
#include "common/base/map.h"
#include "common/snapshot/builder.h"

/* What is remembered from one snapshot to the next. Zeroed is empty. */
struct vms_page_history {
    struct vms_map checksums; /* by address, of the writable pages that were resident or swapped */
    bool has_previous;
};

struct vms_paged_region {
    uint64_t start, size, occupied;
    bool can_change;
};

/* A sink that notes the regions of a process as they pass. */
struct vms_page_regions {
    struct vms_sink sink;
    uint64_t page_size;
    VMS_VEC(struct vms_paged_region) regions;
};

struct vms_sink *vms_page_regions_init(struct vms_page_regions *regions);
void vms_page_regions_deinit(struct vms_page_regions *regions);
/* Writes the pages of the collected regions, and "missing" entries for those that it cannot. */
void vms_page_regions_write(const struct vms_page_regions *regions, struct vms_target *target,
                            struct vms_page_history *history, struct vms_builder *builder);
void vms_page_history_deinit(struct vms_page_history *history);
