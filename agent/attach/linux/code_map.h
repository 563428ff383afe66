/* What attaching needs to know of the code that a process has loaded. */
#pragma once

#include "agent/platform/linux/stops/borrow.h"

enum vms_code_kind {
    VMS_CODE_OF_PROGRAM, /* which includes all other libraries, and code in no image */
    VMS_CODE_OF_C_LIBRARY,
    VMS_CODE_OF_LOADER,
    VMS_CODE_OF_ALLOCATOR, /* or of the recorder */
};

struct vms_classified_image {
    struct vms_code_image code;
    enum vms_code_kind kind;
};

/* Zeroed is empty. */
struct vms_code_map {
    VMS_VEC(struct vms_classified_image) images;
    struct vms_loader_entries entries;
    bool has_recorder;
    bool has_own_malloc; /* in the executable, where its frames cannot be told from the program's */
};

/* Replaces the map. Fails if the process could not load the recorder. */
bool vms_code_map_read(struct vms_code_map *map, struct vms_target *target, struct vms_error *err);
void vms_code_map_deinit(struct vms_code_map *map);
/* NULL if it is in no image. */
const struct vms_classified_image *vms_code_map_find(const struct vms_code_map *map, uint64_t address);
