/* Frames as the cells of a table, and as JSON. */
#pragma once

#include "viewer/model/call_site.h"
#include "viewer/output/table.h"

/* One cell: the frame's name and place, after `prefix`. */
void vms_table_frame(struct vms_table *table, enum vms_style style, const char *prefix,
                     const struct vms_model_frame *frame);
/* One cell: the name of the frame at `node`, and dimly those of its nearest callers that have names. */
void vms_table_call_chain(struct vms_table *table, const struct vms_model_process *process, uint32_t node);
/* About `most` whole rows for the callers of `node`, in a table whose last column holds frames. Where they do not all
 * fit, frames without names share a row. */
void vms_table_callers(struct vms_table *table, const struct vms_model_process *process, uint32_t node, uint64_t most);

/* Keeps the encoding of each frame of one model, since rows repeat them. Zeroed is empty. */
struct vms_json_frames {
    struct vms_map encoding_of_frame;
    VMS_VEC(char *) encodings;
};

/* Prints the member "frames" of a row that has begun: the whole stack, or null for node 0. */
void vms_json_print_frames(struct vms_json_frames *frames, const struct vms_model_process *process, uint32_t leaf);
void vms_json_frames_deinit(struct vms_json_frames *frames);
