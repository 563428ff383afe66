#pragma once

#include "agent/recorder/abi/socket.h"
#include "agent/recorder/inject/launch.h"
#include "common/cli/program.h"

extern const struct vms_command vms_command_run, vms_command_keeper;

/* For the parts of `run`. */

/* Where the snapshots that a program starts go. */
struct vms_run_stores {
    const char *state_folder; /* absolute; its daemon comes first, and its store last */
    bool try_system_daemon;   /* in between, unless the user chose the folder */
};

struct vms_run {
    struct vms_launch *launch;
    struct vms_keeper_endpoint endpoint;
    struct vms_run_stores stores;
    const char *name_at_exit; /* or NULL */
    const char *output;       /* the file of -o, or NULL */
    uint64_t linger_ns;       /* how long -o waits for processes that outlive the program */
};

/* run_keeper.c */

/* Fails if a snapshot would have nowhere to go. */
bool vms_run_check_stores(const struct vms_run_stores *stores, struct vms_error *err);
/* A program that runs without the recorder gets none. */
bool vms_run_start_keeper(struct vms_run *run, pid_t program, struct vms_error *err);

/* run_output.c */

/* Fails if writing the output would destroy anything but an earlier snapshot. */
bool vms_run_check_output(const struct vms_run *run, struct vms_error *err);

/* run_wait.c */

/* Runs the program as a child, and writes the last heaps of it and its descendants. *status is as from waitpid, or
 * stays as it is if the program did not start. */
bool vms_run_to_file(struct vms_run *run, int *status, struct vms_error *err);
/* Ends this process in the same way. */
_Noreturn void vms_run_exit_as(int status);
