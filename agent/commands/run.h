#pragma once

#include "agent/recorder/door.h"
#include "agent/recorder/launch.h"
#include "common/cli/program.h"

extern const struct vms_command vms_command_run, vms_command_keeper;

/* For the parts of `run`. */

/* Where the snapshots that a program starts go. */
struct vms_run_stores {
    const char *state_folder; /* absolute; its daemon comes first, and its store last */
    bool try_system_daemon;   /* in between, unless the user chose the folder */
};

struct vms_run {
    const struct vms_launch *launch;
    struct vms_door door;
    struct vms_run_stores stores;
    const char *name_at_exit; /* or NULL */
    pid_t waiter;             /* the vmagent that waits for the program, or 0 */
};

/* run_keeper.c */

/* Fails if a snapshot would have nowhere to go. */
bool vms_run_check_stores(const struct vms_run_stores *stores, struct vms_error *err);
/* Starts the keeper and becomes the program, so it returns only on failure. */
bool vms_run_become_program(const struct vms_run *run, struct vms_error *err);

/* run_wait.c */

/* Runs the program as a child, and writes its last heap. *status is as from waitpid, or stays as it is if the program
 * did not start. */
bool vms_run_to_file(struct vms_run *run, const char *path, bool find_leaks, int *status, struct vms_error *err);
/* Ends this process in the same way. */
_Noreturn void vms_run_exit_as(int status);
