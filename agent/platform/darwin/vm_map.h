/* The kernel's map of a process's memory. */
#pragma once

#include "agent/platform/darwin/task.h"
#include "common/base/arena.h"
#include "common/base/vec.h"

/* The tag of a last entry that stands for memory which the process owns but has not mapped. */
#define VMS_TAG_UNMAPPED UINT32_MAX

/* Mach's numbers. */
enum { VMS_READABLE = 1, VMS_WRITABLE = 2, VMS_EXECUTABLE = 4 };
enum { VMS_SHARING_EMPTY = 3, VMS_SHARING_SHARED = 5 };
enum {
    VMS_TAG_MALLOC = 1,
    VMS_TAG_ANALYSIS_TOOL = 10,
    VMS_TAG_LAST_MALLOC = 13,
    VMS_TAG_IOKIT = 21,
    VMS_TAG_STACK = 30,
    VMS_TAG_SHARED_PMAP = 32,
    VMS_TAG_UNSHARED_PMAP = 35,
    VMS_TAG_IOSURFACE = 88,
};

struct vms_page_counts {
    uint64_t resident, dirty, swapped; /* in bytes */
};

struct vms_map_entry {
    uint64_t start, end;
    struct vms_page_counts counts;
    uint32_t tag, protection, max_protection, sharing;
    bool is_submap, in_submap, is_file;
    const char *path;            /* or NULL */
    uint64_t file_offset, inode; /* if it has a path */
};

/* Ascending. Zeroed is empty. */
struct vms_vm_map {
    VMS_VEC(struct vms_map_entry) entries;
    struct vms_arena arena;
};

/* Makes the kernel count, for this whole process, the pages that a target uses and not all those that its files have in
 * memory. */
void vms_vm_count_as_footprint(bool on);
/* This one enters submaps, and the other cannot. Both fail unless they reach the end. */
bool vms_vm_map_of_task(vms_port task, pid_t pid, uint64_t page_size, struct vms_vm_map *map, struct vms_error *why);
bool vms_vm_map_of_pid(pid_t pid, uint64_t page_size, struct vms_vm_map *map, struct vms_error *why);
void vms_vm_map_deinit(struct vms_vm_map *map);
/* NULL if none holds the address. */
const struct vms_map_entry *vms_vm_map_find(const struct vms_vm_map *map, uint64_t address);

static inline bool vms_is_malloc_tag(uint32_t tag)
{
    return tag >= VMS_TAG_MALLOC && tag <= VMS_TAG_LAST_MALLOC && tag != VMS_TAG_ANALYSIS_TOOL;
}

/* The pages of the shared cache that a process has written to are no longer in its submap. */
static inline bool vms_is_in_shared_cache(const struct vms_map_entry *entry)
{
    return entry->in_submap || entry->tag == VMS_TAG_SHARED_PMAP || entry->tag == VMS_TAG_UNSHARED_PMAP;
}

enum { VMS_VM_RESIDENT = 1, VMS_VM_DIRTY = 2, VMS_VM_SWAPPED = 4 };

/* Fills in a sum of those for each page, and touches none. */
bool vms_vm_page_states(vms_port task, uint64_t address, uint64_t page_size, size_t count, uint8_t *states);
