/* Streams the mappings in /proc/PID/smaps, or in /proc/PID/maps, which lacks the sizes and flags. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

enum vms_mapping_flag {
    VMS_MAP_READ = 1 << 0,
    VMS_MAP_WRITE = 1 << 1,
    VMS_MAP_EXECUTE = 1 << 2,
    VMS_MAP_SHARED = 1 << 3,
    /* The rest are from VmFlags. */
    VMS_MAP_MAY_READ = 1 << 4,
    VMS_MAP_MAY_WRITE = 1 << 5,
    VMS_MAP_MAY_EXECUTE = 1 << 6,
    VMS_MAP_HAS_VM_FLAGS = 1 << 7,
    VMS_MAP_MAY_HAVE_GUARDS = 1 << 8,
    VMS_MAP_NO_HUGE_PAGES = 1 << 9, /* which MAP_STACK implies since Linux 6.7 */
    VMS_MAP_DEVICE = 1 << 10,
    VMS_MAP_NOT_DUMPED = 1 << 11,
    VMS_MAP_READ_AT_RANDOM = 1 << 12,
    VMS_MAP_HUGETLB = 1 << 13,
    /* This one is from merged.h. */
    VMS_MAP_THREAD_HEAP = 1 << 14,
};
enum { VMS_MAP_ACCESS = VMS_MAP_READ | VMS_MAP_WRITE | VMS_MAP_EXECUTE, VMS_MAP_MAY_SHIFT = 4 };

struct vms_mapping {
    uint64_t start, end, file_offset, device, inode;
    uint64_t resident, dirty, swapped, anonymous; /* or VMS_UNKNOWN */
    uint64_t lazy_free;
    /* With each page divided among the processes that map it; or VMS_UNKNOWN. */
    uint64_t proportional_resident, proportional_dirty, proportional_swapped;
    unsigned flags;
    const char *name; /* empty if it has none */
};

/* The mapping and its name last only for the call. */
typedef void vms_mapping_visitor(void *context, const struct vms_mapping *mapping);

/* Reads from the descriptor's position. `name` is for messages. Lines that it does not know are skipped. */
bool vms_smaps_parse(int fd, const char *name, vms_mapping_visitor *visit, void *context, struct vms_error *err);
