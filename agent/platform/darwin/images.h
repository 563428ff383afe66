/* The images that dyld has loaded into a task. */
#pragma once

#include "agent/platform/darwin/target.h"
#include "common/symbols/macho.h"

struct vms_loaded_image {
    uint64_t address;
    const char *path; /* lasts as long as the target; NULL if unreadable */
    struct vms_macho macho;
};

/* Zeroed is empty. */
struct vms_loaded_images {
    VMS_VEC(struct vms_loaded_image) all;
};

/* Needs the task port. */
bool vms_loaded_images_read(struct vms_target *target, struct vms_loaded_images *images, struct vms_error *why);
void vms_loaded_images_deinit(struct vms_loaded_images *images);
struct vms_code_image vms_code_image_of(const struct vms_loaded_image *image);

/* Two of a live target's operations. */
bool vms_live_images(struct vms_target *target, vms_code_images *out, struct vms_error *err);
struct vms_symbols *vms_live_symbols(struct vms_target *target, const struct vms_code_image *image,
                                     struct vms_error *why);

/* Whether the task has our shared cache at our address, so that the system's code and data lie where ours do. */
bool vms_shares_our_cache(vms_port task, struct vms_error *why);
