/* What the files of hooks share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define VMS_EXPORT __attribute__((visibility("default")))
#define VMS_HOOK_FRAME __builtin_frame_address(0)

/* Finds the functions that the hooks stand in front of, unless that has been done. Looking one up takes the loader's
 * lock, so all are found at the first call of any hook, before the program has threads. */
void vms_hooks_prepare(void);
/* The definition that the program would have used without this library, or NULL. */
void *vms_hooks_next(const char *name);
/* The same from a library that was opened privately, or NULL if it is not loaded. */
void *vms_hooks_find_in(const char *library, const char *name);
/* Whether a function is in the same image as the program's malloc. */
bool vms_hooks_in_allocator(const void *function);
/* Whether a hook's return address is outside that image. False too while the hooks are being prepared. */
bool vms_hooks_called_by_program(const void *caller);

/* The program's allocator, unrecorded. An alignment of 0 is malloc's own. */
void *vms_hooks_allocate(size_t size, size_t alignment);
void vms_hooks_release(void *block);

void vms_new_hooks_prepare(void);
void vms_mapping_hooks_prepare(void);
void vms_jemalloc_hooks_prepare(void);
