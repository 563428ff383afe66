/* The keeper holds the tables of a recorded program and its descendants, and hands them to readers. A table has no
 * name and its program keeps no descriptor, so nothing that the program does can lose it, and no crash can leak it. */
#pragma once

#include <stddef.h>

#include "agent/recorder/abi/socket.h"
#include "common/base/error.h"

/* The first word of a keeper's command line. */
#define VMS_KEEPER_NAME "vmsnap-keeper"

/* Chooses a name and a secret. */
bool vms_keeper_new_endpoint(struct vms_keeper_endpoint *endpoint, struct vms_error *err);
/* Puts the socket in the environment, where the library finds it. */
bool vms_keeper_publish_endpoint(const struct vms_keeper_endpoint *endpoint, struct vms_error *err);
/* Starts a keeper that this process never finds among its children. The keeper executes this program again with
 * `arguments`, which end with NULL, followed by the program's pid. That must lead to vms_keeper_serve. It adds the
 * keeper to the socket, which is to be published afterwards. */
bool vms_keeper_start(struct vms_keeper_endpoint *endpoint, pid_t program, const char *const *arguments,
                      struct vms_error *err);

/* A recorded process that asks for a snapshot of itself. */
struct vms_keeper_caller {
    int connection;
    pid_t pid;
    uid_t user;
    const char *name;
};

/* What the keeper of an attached process has besides. Its recordings can end before their processes do. */
struct vms_keeper_attachment {
    pid_t attacher;
    bool ends_with_attacher;
    uint64_t deadline_ns; /* of vms_monotonic_ns, or INT64_MAX */
    /* Has these processes unmap their tables, which are marked as detached. */
    pid_t (*on_detach)(uint64_t socket_name, const pid_t *pids, size_t count);
};

/* The functions must not wait. Each that starts with "on" may fork a child to do its work, and returns its pid, or else
 * 0. */
struct vms_keeper_plan {
    struct vms_keeper_endpoint endpoint;
    pid_t program;
    pid_t (*on_request)(struct vms_keeper_plan *plan, const struct vms_keeper_caller *caller);
    pid_t (*on_inspection)(pid_t pid, int caller, int socket);
    pid_t (*on_end)(struct vms_keeper_plan *plan);  /* of the program */
    enum vms_load_verdict (*judge)(int program);    /* whether the program in that file can be given the library */
    const struct vms_keeper_attachment *attachment; /* with one, the four functions are NULL */
};

/* Returns shortly after the last recorded process and its own children have ended. */
void vms_keeper_serve(struct vms_keeper_plan *plan);

/* Tells an attached process's keeper that it has been detached, and waits until that has let go of its table. If it is
 * the process that was attached to, the recordings of its descendants end too. */
void vms_keeper_tell_detached(uint64_t socket_name, pid_t pid);
/* Ends the recording in an attached process's table. */
bool vms_keeper_mark_detached(int table);

/* Asks a keeper for a process's table. The caller closes *table. */
bool vms_keeper_fetch(uint64_t socket_name, pid_t pid, int *table, struct vms_error *err);
/* The same, with what the keeper knows of the process. */
bool vms_keeper_fetch_described(uint64_t socket_name, pid_t pid, int *table, struct vms_recorder_message *reply,
                                struct vms_error *err);
/* The same over a connection to it, or -1. `inode` is the table's or 0; unlike a pid, it holds in any namespace. */
bool vms_keeper_fetch_over(int keeper, pid_t pid, uint64_t inode, int *table, struct vms_recorder_message *reply,
                           struct vms_error *err);
