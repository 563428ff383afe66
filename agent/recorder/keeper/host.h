/* What each operating system owes the agent's side of the recorder. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "agent/recorder/abi/socket.h"
#include "common/base/error.h"
#include "common/base/units.h"

#define VMS_FILTER_HINT "to record it, run it without that filter, or allow the calls that docs/recorder.md lists"

/* For starting a program. */

/* What the library recognises a process by before naming it as its tracer; 0 where the system has no such thing. */
uint64_t vms_recorder_ptracer_start(pid_t pid);

/* For the keeper. */

/* Closes every descriptor from `first` up. */
void vms_recorder_close_from(int first);
/* A descriptor that becomes readable when the process has ended, or -1 with errno: ESRCH if it has already. */
int vms_recorder_watch_exit(pid_t pid);

/* For readers. */

/* The table that a process has mapped. */
struct vms_table_mapping {
    uint64_t socket_name;
    uint64_t address, end; /* of its first mapping */
    uint64_t inode;
    bool is_attached; /* the recording began while the process ran */
};

/* False with errno: ENOENT if it has none, and EINPROGRESS if it has been forked and has none yet. */
bool vms_recorder_find_table_mapping(pid_t pid, struct vms_table_mapping *out);
/* Whether a process without a table has the library nevertheless. If so, `why` says what kept that from working. */
bool vms_recorder_has_failed(pid_t pid, struct vms_error *why);
/* Replaces `why` if a sandbox keeps the process's table from its keeper. */
void vms_recorder_explain_isolation(pid_t pid, struct vms_error *why);
/* Opens the table without its keeper, which may take privilege; -1 on failure. */
int vms_recorder_open_table(pid_t pid, const struct vms_table_mapping *table_mapping);
/* Whether the descriptor is that table, and cannot shrink under a reader. An ended process has no mapping: NULL. */
bool vms_recorder_is_table(int fd, const struct vms_table_mapping *table_mapping);
/* The memory that a table has been given, or VMS_UNKNOWN. */
uint64_t vms_recorder_table_memory(int fd);
