/* One watch: when its points are due, what each keeps, and when it ends. */
#pragma once

#include "agent/daemon/watch/points.h"
#include "watch.pb-c.h"

#define VMS_SHORTEST_WATCH_INTERVAL (100 * VMS_MILLISECOND)

/* Whoever runs a watch. Make it the first member of the runner's own struct. A failure of any of these ends it. */
struct vms_watch_host {
    /* Sleeps for about this long, which is never more than a moment and may be 0. It may change `is_paused`. */
    bool (*pause)(struct vms_watch_host *host, uint64_t ns, struct vms_error *err);
    /* Optional. */
    bool (*stored)(struct vms_watch_host *host, const Vms__StoredSnapshot *point, struct vms_error *err);
    /* Follows each attempt. `is_news` if there is more to it than a further point. */
    bool (*changed)(struct vms_watch_host *host, const Vms__WatchState *state, bool is_news, struct vms_error *err);
    bool is_paused; /* no point is due meanwhile */
};

struct vms_watch {
    Vms__WatchState *state; /* all that it takes to resume it */
    struct vms_watch_host *host;
    bool host_failed;

    struct vms_points points;
    uint64_t attempts, due, interval;
    uint64_t end; /* of its duration, or VMS_UNKNOWN; like `due`, a time of vms_monotonic_ns */
    /* For a light watch. */
    uint64_t heap_read, heap_interval; /* when the heap was last read, and how long it is then left alone */
    bool lacks_last_heap;              /* the latest point has no heap, or is only the first */
    char *grown_name;
    Vms__Error last_error;
    struct vms_error failure;
    struct vms_arena arena;
};

bool vms_watch_check_settings(const Vms__StartWatch *settings, struct vms_error *err);
/* Copies the state, and borrows the folder. */
struct vms_watch *vms_watch_create(const char *state_folder, const Vms__WatchState *state);
void vms_watch_destroy(struct vms_watch *watch);
VMS_DEFINE_RELEASE(vms_watch)

/* Takes a point now, and fails if that does. */
bool vms_watch_begin(struct vms_watch *watch, struct vms_error *err);
/* Takes the rest; a point that fails is only reported. False if the host ended it. */
bool vms_watch_run(struct vms_watch *watch, struct vms_error *err);
