/* One task on each of the agents that --agent means, side by side. */
#pragma once

#include "viewer/remote/remote.h"

struct vms_fleet {
    struct vms_remotes *remotes;
    VMS_VEC(const char *) names;
    bool is_many; /* the choice was a list or a pattern, even if it has one match */
    VMS_VEC(struct vms_error) failures;
};

/* Where a task puts what it has learnt, as protobuf messages. */
struct vms_answers;
void vms_answer(struct vms_answers *answers, const void *message);

struct vms_fleet_task {
    /* May run on several threads at once. */
    bool (*ask)(const void *question, struct vms_remote *remote, struct vms_answers *answers, struct vms_error *err);
    const void *question;
    /* Runs on one thread at a time. The agent's name lasts as long as the fleet. */
    void (*show)(void *view, const char *agent, const void *message);
    void *view;
    /* Shows answers as they come. Otherwise those of several agents wait, and come in the agents' order. */
    bool streams;
};

/* `choice` is a value of --agent, or NULL for the command's own. Release the fleet even if this fails. */
bool vms_fleet_init(struct vms_fleet *fleet, struct vms_remotes *remotes, const char *choice, struct vms_error *err);
void vms_fleet_deinit(struct vms_fleet *fleet);
/* Fails only for a single agent. With many, those that fail are in `failures`, in the agents' order. */
bool vms_fleet_run(struct vms_fleet *fleet, const struct vms_fleet_task *task, struct vms_error *err);
