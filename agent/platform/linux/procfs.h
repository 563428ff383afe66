/* One process's folder in /proc. Its descriptor stays with that process even when the pid is reused. */
#pragma once

#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/base/units.h"
#include "common/base/vec.h"
#include "snapshot.pb-c.h"

struct vms_proc {
    pid_t pid, parent;
    int folder;
    int memory_folder; /* the same, or a live thread's if the first thread has ended and left its files empty */
    char command[64];  /* the kernel's name for it, cut at VMS_LONGEST_COMMAND */
    uint64_t start_ticks;
    uid_t user;
    gid_t group;
    uint64_t footprint, peak_resident; /* or VMS_UNKNOWN */
};
#define VMS_PROC_INIT ((struct vms_proc){.folder = -1, .memory_folder = -1})

enum { VMS_LONGEST_COMMAND = 15 };
typedef VMS_VEC(pid_t) vms_pids;

/* VMS_ERR_GONE unless it is a live user process. */
bool vms_proc_open(struct vms_proc *proc, pid_t pid, struct vms_error *err);
/* VMS_ERR_GONE too if the pid now belongs to a process with another start. */
bool vms_proc_open_run(struct vms_proc *proc, const Vms__Process *process, struct vms_error *err);
void vms_proc_deinit(struct vms_proc *proc);
bool vms_proc_is_alive(const struct vms_proc *proc);
bool vms_proc_fail_gone(const struct vms_proc *proc, struct vms_error *err);
/* For errno after a failure to read `what` of the process: gone, denied with its hint, or another fault. */
bool vms_proc_fail(const struct vms_proc *proc, const char *what, struct vms_error *err);

/* The footprint with each page divided among the processes that map it, or VMS_UNKNOWN. It walks the page tables. */
uint64_t vms_proc_proportional_footprint(const struct vms_proc *proc);

/* Replaces `out` with at most `limit` bytes of a file, or with where a link leads. False with errno. */
bool vms_proc_read(int folder, const char *name, size_t limit, struct vms_buffer *out);
bool vms_proc_read_link(int folder, const char *name, struct vms_buffer *out);
/* Appends the numbers among a folder's entries: processes or threads. False with errno. */
bool vms_proc_list(int folder, const char *name, vms_pids *out);
/* The thread's name, kept in `storage`; NULL once it has ended. */
const char *vms_proc_thread_name(const struct vms_proc *proc, pid_t thread, struct vms_buffer *storage);
/* Removes the " (deleted)" that the kernel puts after a path, and says whether it was there. */
bool vms_cut_deleted_mark(char *path);

/* When the machine started, or VMS_UNKNOWN. It is in whole seconds, and moves when the clock is set. */
uint64_t vms_boot_time_ns(void);
uint64_t vms_proc_start_time_ns(const struct vms_proc *proc, uint64_t boot_time_ns);
/* A number that is random for each boot, or VMS_UNKNOWN. */
uint64_t vms_boot_id(void);
/* As Process.start_id, or VMS_UNKNOWN. */
uint64_t vms_proc_start_id(const struct vms_proc *proc, uint64_t boot_id);

/* yama.c: kernel.yama.ptrace_scope, which is 0 without Yama. */
int vms_yama_scope(void);

/* names.c: the whole name that it was started by. `executable` may be NULL. The caller frees the result. */
char *vms_proc_name(const struct vms_proc *proc, const char *executable);
