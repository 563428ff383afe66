/* What a search for leaks found in a snapshot. */
#pragma once

#include "viewer/model/model.h"

enum { VMS_LEAK_STATES = VMS__LEAK_STATE__INDIRECTLY_LOST + 1 };

struct vms_leak_figures {
    size_t searched; /* processes */
    struct {
        uint64_t bytes, blocks;
        double variance; /* of the bytes, if the heap was sampled */
    } of[VMS_LEAK_STATES];
    uint64_t lost_bytes; /* directly or not */
    double lost_variance;
    /* The memory in the blocks that were searched, and all memory: the footprint, else the heap and raw mappings. */
    uint64_t covered_bytes, all_bytes;
};

struct vms_leak_figures vms_model_leaks(const struct vms_model *model);
/* Whether there was a search, and most of the memory lies outside the blocks that it covered. */
bool vms_leaks_cover_little(const struct vms_leak_figures *figures);
/* "lost", "indirectly lost" or "reachable"; otherwise NULL. */
const char *vms_leak_state_name(Vms__LeakState state);
