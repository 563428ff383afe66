/* Numbers call paths so that a path has one number in several snapshots, across restarts, hosts and rebuilds.
 * Zeroed, it is for snapshots of one build, and tells the lines of a function apart. */
#pragma once

#include "viewer/model/model.h"

struct vms_matching {
    bool across_builds;
    bool lost_detail; /* some frame was matched without its line or offset */
    struct vms_interner builds, frames;
    struct vms_map detail_of_build[2], path_of_call;
    VMS_VEC(uint32_t) last_frames; /* of each path */
};

/* For two snapshots that may be of different builds: code that is not provably the same in both is matched by the
 * names of its functions alone. Call it before the first use. */
void vms_matching_compare_builds(struct vms_matching *matching, const struct vms_model *first,
                                 const struct vms_model *second);
/* The path of each of the process's nodes, and 0 for node 0. The caller frees the array. */
uint32_t *vms_matching_paths(struct vms_matching *matching, const struct vms_model_process *process);
void vms_matching_deinit(struct vms_matching *matching);

/* The length of a function's name without what changes from build to build: ".isra.0", Rust's hash. */
size_t vms_stable_name_length(const char *function);
/* Whether they show one life of one process. Without a pid nothing speaks against it. */
bool vms_same_run(const Vms__Summary *first, const Vms__Summary *second);
