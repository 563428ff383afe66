/* What each operating system owes the agent. linux/ and darwin/ implement it; none of their types appears here.
 * Everything read from a process is untrusted, and any process may exit at any moment (VMS_ERR_GONE). */
#pragma once

#include <sys/types.h>

#include "agent/target/target.h"
#include "collector.pb-c.h"
#include "common/base/message.h"
#include "common/base/vec.h"
#include "common/snapshot/sink.h"

typedef VMS_VEC(Vms__Process *) vms_processes;

/* Every live user process, without argv, `role` or `recorded`. `name` is the whole name that it was started by, and
 * `aliases` its executable's, its app's and its script's. What we may not read stays unknown. The processes live in the
 * arena. */
bool vms_platform_list_processes(struct vms_arena *arena, vms_processes *out, struct vms_error *err);
/* Gives a listed process its role. That takes its arguments, which a process that is stuck can be slow to yield. */
void vms_platform_find_role(Vms__Process *process);
/* Reads its footprint and its peak again, if it can. */
void vms_platform_update_footprint(Vms__Process *process);
/* The footprint with each shared page divided among the processes that map it, or VMS_UNKNOWN. It is slow for a large
 * process. */
uint64_t vms_platform_proportional_footprint(pid_t pid);
/* Comes before that, for a system that can divide pages only within a given group. It holds until the next call. */
bool vms_platform_measure_sharing(const vms_processes *group, struct vms_error *err);
/* The process that the system holds responsible for this one, or 0. */
pid_t vms_platform_responsible_pid(pid_t pid);
/* One process with its argv, role and threads. What is withheld or cut gets a `missing` entry. */
bool vms_platform_describe(pid_t pid, bool with_environment, struct vms_arena *arena, Vms__ProcessInfo **out,
                           struct vms_error *err);

/* The rest is for targets that are live processes. On macOS every handle that needs privilege is taken when one opens,
 * or when a source does, so that it still works after the worker has given up its privileges. */

/* Leaves the process running. VMS_ERR_GONE if the pid now belongs to a process with another start. */
bool vms_target_open(const Vms__Process *process, struct vms_target **out, struct vms_error *err);

/* Whom a worker becomes. */
struct vms_owner {
    uid_t user;
    const gid_t *groups; /* the primary one first */
    size_t group_count;
};

struct vms_owner vms_target_owner(const struct vms_target *target);
/* False once it has exited, is a zombie or has executed another program: what was read may then be incomplete. */
bool vms_target_is_alive(struct vms_target *target);
/* Whether the system keeps even root from reading its memory, and the recorder out of its program. */
bool vms_target_is_protected(const struct vms_target *target);
/* A limit on tracing may be all that keeps us from its memory, as Linux's Yama does. */
enum vms_tracers {
    VMS_TRACERS_UNLIMITED, /* it is not */
    VMS_TRACERS_NAMED,     /* the process can name a tracer, and a recorded one has named its keeper */
    VMS_TRACERS_LIMITED,
};
enum vms_tracers vms_target_tracers(const struct vms_target *target);
/* Under such a limit, makes the hint of vms_target_can_read: this command with privilege, or else the alternative,
 * which may be NULL. */
void vms_target_advise(struct vms_target *target, const char *command, const char *alternative);
