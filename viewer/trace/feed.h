/* Turns Valgrind's log into an access state, naming functions and looking at the regions as it goes. */
#pragma once

#include <pthread.h>

#include "viewer/analysis/space/access_steps.h"
#include "viewer/trace/trace_layout.h"

/* Zeroed, then given its first five members. */
struct vms_feed {
    struct vms_remote *agent;
    pid_t pid;
    int log;
    bool keeps_steps;
    pthread_mutex_t *lock; /* held while the state changes */

    struct vms_access_state state;
    struct vms_access_steps steps;
    struct vms_buffer messages;
    const char *region_source;       /* NULL until the layout has been read */
    struct vms_error layout_failure; /* the latest, other than that the program was gone */
    bool ends_in_exec;

    struct vms_buffer unread;
    uint64_t bytes_read, clock, step_end;
    vms_accesses pending;
    struct vms_code_names names;
    struct vms_map function_at; /* plus 1 */
    uint32_t function;
    struct vms_landmarks landmarks;
    struct vms_trace_layout layout;
    bool has_layout, regions_are_stale;
    uint64_t layout_at_byte, next_layout_clock;
};

void vms_feed_deinit(struct vms_feed *feed);
/* Takes in what the log holds, without waiting for more. Returns the number of bytes, or -1 at its end. */
ssize_t vms_feed_read(struct vms_feed *feed);
/* Call it when the log has been silent for a while. */
void vms_feed_idle(struct vms_feed *feed);
void vms_feed_finish(struct vms_feed *feed);
