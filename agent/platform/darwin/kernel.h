/* What libproc and sysctl tell of a process. None of it needs a task port. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/base/vec.h"

struct vms_process_facts {
    pid_t pid, parent;
    uid_t user;       /* the effective one, which libproc compares with ours */
    gid_t groups[16]; /* the effective one first */
    size_t group_count;
    bool can_become_root;
    bool translated; /* by Rosetta */
    uint64_t start_time_ns;
    uint64_t page_size; /* also the unit in which the kernel counts its pages for us */
    char command[17];   /* cut short */
};
typedef VMS_VEC(struct vms_process_facts) vms_process_list;

/* Both leave out the kernel, and processes that have exited or are exiting. The first fails with errno. */
bool vms_kernel_processes(vms_process_list *out);
bool vms_kernel_process(pid_t pid, struct vms_process_facts *out);
/* Changes when the process executes another program. 0 if unknown. */
uint64_t vms_kernel_pid_version(pid_t pid);
/* Of its executable, or NULL. The caller frees it. */
char *vms_kernel_path(pid_t pid);
/* Both are VMS_UNKNOWN if they are refused. */
void vms_kernel_footprint(pid_t pid, uint64_t *now, uint64_t *peak);
/* Replaces `out` with what arguments.h parses. */
bool vms_kernel_arguments(pid_t pid, struct vms_buffer *out);

struct vms_thread_facts {
    uint64_t id; /* or VMS_UNKNOWN */
    char name[65];
};
typedef VMS_VEC(struct vms_thread_facts) vms_thread_list;

bool vms_kernel_threads(pid_t pid, vms_thread_list *out);

/* How its code signature keeps us out. */
enum vms_protection { VMS_UNPROTECTED, VMS_HARDENED, VMS_APPLES_OWN };
enum vms_protection vms_kernel_protection(pid_t pid);

/* Whether this process has changed its user or groups since it started. */
bool vms_kernel_we_changed_user(void);
