/* Takes the points of one watch into the store, through a broker that stays and so keeps its symbols. */
#pragma once

#include "agent/daemon/jobs/snapshot_job.h"

struct vms_points {
    /* Set by the caller, and borrowed. */
    const char *state_folder, *owner;
    const Vms__ProcessSelector *selector;
    vms_heartbeat *heartbeat;
    void *context;

    struct vms_broker_process broker;
    uint64_t broker_uses;
    const Vms__Process *selected; /* if the selector means only one */
    struct vms_arena arena;
};

/* `spooling` comes from vms_spooling_init, and holds the stored point afterwards. */
bool vms_points_take(struct vms_points *points, struct vms_spooling *spooling, Vms__CaptureSelected job,
                     struct vms_error *err);
void vms_points_deinit(struct vms_points *points);
