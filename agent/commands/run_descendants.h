/* The programs that run under `vmagent run -o`, as they report to its socket, each captured when it ends. It captures
 * in this process and not in a worker, since under Yama only an ancestor may read their memory. */
#pragma once

#include "agent/commands/run_file.h"
#include "agent/recorder/abi/obstacle.h"
#include "agent/recorder/abi/socket.h"
#include "agent/recorder/keeper/callers.h"
#include "common/base/error.h"
#include "common/base/map.h"

struct vms_descendants {
    const struct vms_keeper_endpoint *endpoint;
    struct vms_tally *tally; /* or NULL */
    struct vms_callers callers;
    struct vms_run_file file;
    VMS_VEC(struct vms_descendant *) all; /* in order of their starts */
    struct vms_map latest;                /* from a pid to the place in `all`, from 1, of its latest program */
    VMS_VEC(struct vms_descendant *) running;
    vms_polls polls;
    struct vms_arena arena;
};

/* Opens the waiter's socket, and gives `socket` its tally. Release it even if this fails. */
bool vms_descendants_init(struct vms_descendants *descendants, struct vms_keeper_endpoint *endpoint,
                          struct vms_error *err);
void vms_descendants_deinit(struct vms_descendants *descendants);

/* Waits until a process reports or ends, `wake_up` is readable or the time is over, and deals with what has happened.
 */
void vms_descendants_attend(struct vms_descendants *descendants, int wake_up, int timeout_ms);
/* For a program that cannot report itself. */
void vms_descendants_add_unrecorded(struct vms_descendants *descendants, pid_t pid, const char *path,
                                    enum vms_obstacle obstacle);
/* Captures those that still run as they are now, and returns their number. */
size_t vms_descendants_give_up(struct vms_descendants *descendants, uint64_t waited_ns);
/* All of them, with the last program of the process `first` in front. Fails if that has left nothing. */
bool vms_descendants_list(struct vms_descendants *descendants, pid_t first, vms_run_parts *parts,
                          struct vms_error *err);
