/* The note about frames without names, cut down to the images that a table's large rows pass through. */
#pragma once

#include "viewer/model/call_site.h"

/* Zeroed is empty, but for `wrappers`. It points into the processes that it is given. */
struct vms_nameless {
    struct vms_wrappers *wrappers;
    VMS_VEC(struct vms_nameless_image) images;
    uint64_t bytes, rows;
    bool was_summarised; /* one line covers every process */
};

/* A row that holds, or changed by, that many bytes. `leaf` may be 0. */
void vms_nameless_add(struct vms_nameless *nameless, const struct vms_model_process *process, uint32_t leaf,
                      uint64_t bytes);
void vms_nameless_deinit(struct vms_nameless *nameless);

void vms_print_missing(Vms__Missing *const *missing, size_t count);
/* The same, but brief about symbols. */
void vms_print_missing_briefly(Vms__Missing *missing, struct vms_nameless *nameless);
