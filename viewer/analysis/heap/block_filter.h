/* Chooses among the blocks of one model. */
#pragma once

#include "viewer/model/model.h"

struct vms_block_filter {
    const char *function;    /* part of the name of any frame of its stack; NULL for any */
    const char *block_class; /* part of its class's name; NULL for any */
    uint64_t address;        /* one that it covers; VMS_UNKNOWN for any */
    uint64_t size;           /* exactly, if `has_size` */
    bool has_size;
    bool only_lost; /* directly or not */

    const struct vms_model_process *process;
    VMS_VEC(bool) frame_matches, node_matches; /* of that process, so far */
};

bool vms_block_filter_accepts(struct vms_block_filter *filter, const struct vms_model_process *process,
                              const struct vms_block *block);
/* Forgets the model but not the criteria, so the filter can serve another. */
void vms_block_filter_deinit(struct vms_block_filter *filter);

/* What a snapshot would need in order to tell which of its blocks match. */
enum vms_filter_lack { VMS_LACKS_NOTHING, VMS_LACKS_STACKS, VMS_LACKS_CLASSES, VMS_LACKS_LEAK_SEARCH };

enum vms_filter_lack vms_block_filter_lack(const struct vms_block_filter *filter, const struct vms_model *model);
