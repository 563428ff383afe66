/* Which frame of a stack asked for the memory, and what to call it. */
#pragma once

#include "viewer/model/model.h"

/* The functions that only pass a request on to the allocator. Zeroed, it knows the well-known ones. */
struct vms_wrappers {
    VMS_VEC(const char *) added; /* names or globs, borrowed; add them before the first use */
    struct vms_interner seen;
    VMS_VEC(uint8_t) verdicts; /* for each function seen */
};

void vms_wrappers_deinit(struct vms_wrappers *wrappers);

/* The innermost node from `leaf` outwards that is neither a wrapper nor the standard library of C++ or Rust; the
 * outermost one if all are. */
uint32_t vms_call_site(struct vms_wrappers *wrappers, const struct vms_model_process *process, uint32_t leaf);

/* These append unescaped text. The name is the function's, else "image+0xoffset", else the address. */
void vms_frame_name(const struct vms_model_frame *frame, struct vms_buffer *out);
/* "file.c:12", else the image's name, or nothing where the frame's name has said that. */
void vms_frame_place(const struct vms_model_frame *frame, struct vms_buffer *out);
