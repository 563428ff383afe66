/* What the files of hooks share. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

#define VMS_EXPORT __attribute__((visibility("default")))
#define VMS_HOOK_FRAME __builtin_frame_address(0)

/* Finds the functions that the hooks stand in front of and starts the recording, unless that has been done. Like all
 * that a hook calls, it neither allocates nor takes a lock of the program's or the loader's. */
void vms_hooks_prepare(void);
/* The definition that the program would have used without this library, or NULL. For a constructor or a *_prepare. */
void *vms_hooks_next(const char *name);
/* Whether a hook's return address is outside the allocators and this library. */
bool vms_hooks_called_by_program(const void *caller);
/* Returns the block, after wiping the copies of its address from the stack that the hook has used. */
void *vms_hooks_without_traces(void *block);

/* The program's allocator, unrecorded. An alignment of 0 is malloc's own. */
void *vms_hooks_allocate(size_t size, size_t alignment);
void vms_hooks_release(void *block);

/* SYS_execve or SYS_execveat, for the hook on syscall. A function of either name may be what called that. */
int vms_exec_by_syscall(long number, int folder, const char *path, char *const *argv, char *const *environment,
                        int flags);

void vms_new_hooks_prepare(const struct link_map *allocator);
void vms_mapping_hooks_prepare(void);
void vms_process_hooks_prepare(void);
