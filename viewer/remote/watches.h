/* The requests that concern watches. */
#pragma once

#include "viewer/remote/remote.h"

/* Messages are complete, and last for the call. A function that fails ends the request, and the connection with it. */
struct vms_watch_listener {
    /* Optional. A point was stored; the full snapshots of --when-grown come here too, under their own name. */
    bool (*point)(void *context, const Vms__StoredSnapshot *point, struct vms_error *err);
    /* Optional. The watch began, failed in a new way, recovered or was slowed. For a listing, each watch. */
    bool (*status)(void *context, const Vms__Watch *watch, struct vms_error *err);
    /* Optional. Called about once a second in between. */
    bool (*idle)(void *context, struct vms_error *err);
    void *context;
};

/* Returns when the watch ends, or after its first point if it is detached. Closing the connection ends an attached one.
 */
bool vms_remote_watch(struct vms_remote *remote, Vms__StartWatch settings, struct vms_watch_listener listener,
                      struct vms_error *err);
bool vms_remote_list_watches(struct vms_remote *remote, struct vms_watch_listener listener, struct vms_error *err);
bool vms_remote_stop_watch(struct vms_remote *remote, const char *name, struct vms_error *err);
