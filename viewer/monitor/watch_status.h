/* The watches of many agents, each with its newest point, at one moment. Zeroed is empty. */
#pragma once

#include "viewer/remote/fleet.h"

struct vms_counted_agent {
    const char *name;
    const Vms__Hello *hello; /* NULL if it failed */
    const char *failure;     /* the name of the error's code, or NULL */
};

struct vms_counted_watch {
    const char *agent;
    const Vms__Watch *watch;
    const Vms__Summary *newest; /* complete; NULL if it has no point */
};

struct vms_watch_status {
    VMS_VEC(struct vms_counted_agent) agents;
    VMS_VEC(struct vms_counted_watch) watches; /* of the agents that gave their whole answer */
    struct vms_arena arena;
};

/* It asks each agent a question for each watch, whatever the length of its series. */
void vms_watch_status_read(struct vms_watch_status *watch_status, struct vms_fleet *fleet);
void vms_watch_status_deinit(struct vms_watch_status *watch_status);

/* Whether the newest point shows the process as it is now, so far as the watch knows. */
bool vms_watch_is_up(const struct vms_counted_watch *counted);
/* That of its process, or else the name that it looks for; NULL if neither is known. */
const char *vms_watch_process_name(const struct vms_counted_watch *counted);

/* *newest lives in the arena, and is NULL if the series has no point. */
bool vms_remote_newest(struct vms_remote *remote, const char *owner, const char *name, struct vms_arena *arena,
                       const Vms__Summary **newest, struct vms_error *err);
typedef VMS_VEC(const Vms__Watch *) vms_watches;
/* They live in the arena. */
bool vms_remote_copy_watches(struct vms_remote *remote, struct vms_arena *arena, vms_watches *watches,
                             struct vms_error *err);
