/* The last heap of a recorded process that has ended, from the table that its keeper still holds. */
#pragma once

#include "agent/capture/source.h"

struct vms_ended {
    uint64_t keeper; /* the name of its socket */
    pid_t pid;
    uid_t asker;
    /* A root caller becomes the asker before it calls on the keeper, and the process's user before it reads. */
    bool drop_privileges;
};

/* Writes what vms_capture_process would. *process, which is initialised, is filled in from the arena. */
bool vms_capture_ended(const struct vms_ended *ended, struct vms_builder *builder, struct vms_arena *arena,
                       Vms__Process *process, struct vms_error *err);
/* The same for a caller that has the table. */
bool vms_capture_last_heap(const Vms__Process *process, int table, struct vms_target *stand_in,
                           struct vms_builder *builder, struct vms_error *err);
/* A target finds the symbols of an image that it has not loaded by its path and build id, and on macOS every process
 * has the same system libraries. So we can stand in for processes that are gone. */
bool vms_open_stand_in(struct vms_arena *arena, struct vms_target **target, struct vms_error *err);
