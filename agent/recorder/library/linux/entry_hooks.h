/* Hooks that have no name. Each stands in for one function of one allocator, wherever that is asked for. */
#pragma once

#include <link.h>

#include "agent/recorder/library/linux/entries.h"

/* Only one thread may call these at a time. */

/* The hook for the function, which is new unless it has one under another name; 0 if none is left. */
uintptr_t vms_entry_hook_add(const struct link_map *image, uintptr_t function, struct vms_entry entry);
void vms_entry_hooks_remove(const struct link_map *image);
/* Each gives 0 if there is none. */
uintptr_t vms_entry_hook_of(uintptr_t function);
uintptr_t vms_entry_hooked_by(uintptr_t hook);
