/* Evidence from a search for leaks: whether the blocks of a finding are lost, or still held. */
#pragma once

#include "viewer/analysis/why/why.h"

/* It must not move. */
struct vms_why_search {
    struct vms_model_consumer consumer;
    struct vms_block_visitor sizes;
    struct vms_why *why;
    struct vms_searched_bytes *searched; /* for each finding, in the snapshot being read */
};

/* The consumer takes snapshots with leak marks, and passes over those that were not taken as the series ended. */
struct vms_model_consumer *vms_why_search_init(struct vms_why_search *search, struct vms_why *why);
void vms_why_search_deinit(struct vms_why_search *search);
