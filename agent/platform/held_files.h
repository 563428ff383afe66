/* Files that exist only in memory, and only for as long as some process holds them open or maps them. */
#pragma once

#include "agent/platform/platform.h"

struct vms_held_file {
    uint64_t device, inode, bytes; /* the device as in a vms_mapping */
    const char *name;
};
typedef VMS_VEC(struct vms_held_file) vms_held_files;

/* Appends one for each descriptor of such a file that is not empty, and none for the recorder's. The names live in the
 * arena. A process whose descriptors we may not see has none. */
void vms_platform_list_held_files(const Vms__Process *process, struct vms_arena *arena, vms_held_files *out);
/* For a worker. Sets each file's bytes to those of its pages that the process's footprint counts, or its share of the
 * footprint. */
bool vms_platform_measure_mapped(const Vms__Process *process, bool as_share, struct vms_held_file *files, size_t count,
                                 struct vms_error *err);
