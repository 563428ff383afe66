/* Tells when a row of snapshots reaches another build of some image, after which line numbers mean other code.
 * Zeroed is empty. */
#pragma once

#include "viewer/model/model.h"

struct vms_builds {
    struct vms_interner names, builds; /* of the images since the last change */
    size_t changes;
};

/* Counts a change if the snapshot has another build of an image that earlier ones had. An image without a build id
 * is taken for another build in each process. */
void vms_builds_add(struct vms_builds *builds, const struct vms_model *model);
void vms_builds_deinit(struct vms_builds *builds);
