/* What the files of hooks share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define VMS_EXPORT __attribute__((visibility("default")))
#define VMS_HOOK_FRAME __builtin_frame_address(0)

/* Finds the functions that the hooks stand in front of and starts the recording, unless that has been done. Like all
 * that a hook calls, it neither allocates nor takes a lock of the program's or the loader's. */
void vms_hooks_prepare(void);
/* Whether a hook's return address is outside the allocators and this library. */
bool vms_hooks_called_by_program(const void *caller);
/* Returns the block, after wiping the copies of its address from the stack that the hook has used. */
void *vms_hooks_without_traces(void *block);

/* SYS_execve or SYS_execveat, for the hook on syscall. A function of either name may be what called that. */
int vms_exec_by_syscall(long number, int folder, const char *path, char *const *argv, char *const *environment,
                        int flags);
