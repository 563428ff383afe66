/* An address space for each process of a series. */
#pragma once

#include "viewer/report/space.h"

/* One snapshot, with the blocks and pages of each of its processes. */
struct vms_report_reading {
    struct vms_sink sink;
    struct vms_model model;
    VMS_VEC(struct vms_page_states) pages;
    struct vms_report_block_indexes {
        struct vms_block_visitor visitor;
        VMS_VEC(struct vms_block_index) of_process;
    } blocks;
};

struct vms_sink *vms_report_reading_init(struct vms_report_reading *reading);
void vms_report_reading_deinit(struct vms_report_reading *reading);

struct vms_report_process {
    uint64_t pid;
    char *name;
    struct vms_report_space space;
    struct vms_page_states pages; /* of its last point */
    size_t last_point;
};

/* Zeroed is empty. */
struct vms_report_spaces {
    VMS_VEC(struct vms_report_process) processes;
    size_t points_with_blocks;
    bool merged_blocks;
};

/* Puts the tables of each process in its row of the "processes" of `detail`. `stacks` has an entry for each kind
 * of block. */
void vms_report_spaces_add(struct vms_report_spaces *spaces, size_t point, struct vms_report_reading *reading,
                           const struct vms_report_stacks *stacks, size_t most_blocks, struct vms_pack *pack,
                           json_t *detail);
void vms_report_spaces_pack(const struct vms_report_spaces *spaces, struct vms_pack *pack, json_t *manifest);
void vms_report_spaces_deinit(struct vms_report_spaces *spaces);
