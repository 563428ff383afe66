/* The mappings of an address space. They are named as Linux names them: by a path, by a label such as "[heap]", or not
 * at all. */
#pragma once

#include <stdint.h>

#include "common/base/map.h"
#include "common/base/vec.h"

enum vms_mapping_flag {
    VMS_MAP_READ = 1 << 0,
    VMS_MAP_WRITE = 1 << 1,
    VMS_MAP_EXECUTE = 1 << 2,
    VMS_MAP_SHARED = 1 << 3,
    /* These are from Linux's VmFlags. */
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
    /* This one marks the parts that agent/sources/linux/merged.h cuts out. */
    VMS_MAP_RESERVED_HEAP = 1 << 14,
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
typedef VMS_VEC(struct vms_mapping) vms_mappings;

/* Zeroed is empty. */
struct vms_memory_map {
    vms_mappings mappings;     /* ascending */
    struct vms_interner names; /* so equal names are one pointer */
};

/* Copies the name. The mapping replaces those that it does not lie above. */
void vms_memory_map_add(struct vms_memory_map *map, const struct vms_mapping *mapping);
void vms_memory_map_deinit(struct vms_memory_map *map);

/* A mapping whose sizes are unknown. */
struct vms_mapping vms_unmeasured_mapping(uint64_t start, uint64_t end, unsigned flags, const char *name);
/* Whether it has no name but one that the program gave it. */
bool vms_mapping_is_anonymous(const struct vms_mapping *mapping);
/* Whether it is that, and has no access either. */
bool vms_mapping_is_reserve(const struct vms_mapping *mapping);
/* Whether it is private and has no file. That includes stacks and the brk heap. */
bool vms_mapping_is_private_anonymous(const struct vms_mapping *mapping);
/* Whether it is the private memory of the recorder. */
bool vms_mapping_is_recorders(const struct vms_mapping *mapping);
