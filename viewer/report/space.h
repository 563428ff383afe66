/* The address space of one process over a series: its regions, pages and blocks, and the scale and the line on which
 * the page draws them. Both hold every address of the series, so that nothing moves during playback. */
#pragma once

#include "viewer/analysis/calls/merged_tree.h"
#include "viewer/analysis/space/address_map.h"
#include "viewer/analysis/space/page_states.h"
#include "viewer/analysis/space/region_history.h"
#include "viewer/report/pack.h"

/* Zeroed is empty. */
struct vms_report_space {
    struct vms_region_history history;
    struct vms_address_map occupied; /* by blocks or accesses, which may lie outside all regions */
};

/* These put a table in `detail`, the manifest's entry for the process at a point. */
void vms_report_space_add_regions(struct vms_report_space *space, size_t point, const struct vms_model_process *process,
                                  struct vms_pack *pack, json_t *detail);
void vms_report_pack_pages(const struct vms_page_states *states, struct vms_pack *pack, json_t *detail);

/* A snapshot's stacks of one kind. Zeroed if it has none. */
struct vms_report_stacks {
    struct vms_merged_tree tree;
    uint32_t *of_node; /* from vms_report_calls_add */
};

/* True if neighbours had to be merged to stay within `most` rows. */
bool vms_report_space_add_blocks(struct vms_report_space *space, const struct vms_block_index *index,
                                 const struct vms_report_stacks *stacks, size_t most, struct vms_pack *pack,
                                 json_t *detail);
void vms_report_pack_mappings(const struct vms_block_index *index, const struct vms_report_stacks *stacks,
                              struct vms_pack *pack, json_t *detail);

/* Puts the bands, their scale, the line, and a line of only what is occupied in its part of the manifest. */
void vms_report_space_pack(const struct vms_report_space *space, struct vms_pack *pack, json_t *manifest);
void vms_report_space_deinit(struct vms_report_space *space);
