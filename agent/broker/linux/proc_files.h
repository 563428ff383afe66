/* The files in /proc that a worker may open. */
#pragma once

#include <sys/stat.h>

#include "agent/platform/linux/procfs.h"

/* One program in one process. */
struct vms_granted_process {
    struct vms_proc proc; /* its folder is -1 if there is none */
    int maps;             /* ties it to the address space; -1 if that was refused */
    struct stat executable;
};
#define VMS_GRANTED_PROCESS_INIT ((struct vms_granted_process){.proc = VMS_PROC_INIT, .maps = -1})

bool vms_granted_process_open(struct vms_granted_process *granted, const Vms__Process *process, struct vms_error *err);
void vms_granted_process_deinit(struct vms_granted_process *granted);
/* False once it has executed another program, which may have more privileges than the one that the worker has read. */
bool vms_granted_process_is_same(const struct vms_granted_process *granted);

/* `name` is what follows "/proc/". Returns -1 with errno, which is EACCES for what is not on the list. */
int vms_proc_file_open(const struct vms_granted_process *granted, bool all_maps, const char *name, int flags);
