/* What the parts of a capture share. */
#pragma once

#include "agent/capture/source.h"
#include "common/base/map.h"
#include "common/symbols/symbols.h"

struct vms_captured_image {
    struct vms_code_image code;
    uint32_t key;
    struct vms_map frames; /* from a return address to its place in `frame_keys`: first << 32 | count */
    bool symbols_sought;
    struct vms_symbols *symbols;
    const char *why_no_symbols, *cure;
    uint64_t unnamed_frames;
};

struct vms_extent {
    uint64_t address, size;
};

struct vms_capture_state {
    struct vms_arena arena;
    VMS_VEC(struct vms_captured_image) images;
    struct vms_map image_numbers; /* from an image's key to its index plus 1 */
    struct vms_captured_image no_image;
    vms_keys frame_keys;
    vms_locations locations;
    bool with_contents, saw_stacks;
    VMS_VEC(struct vms_extent) blocks; /* only with contents */
};

/* frames.c */
void vms_capture_loaded_images(struct vms_capture *capture);
void vms_capture_report_symbols(struct vms_capture *capture);
void vms_capture_state_deinit(struct vms_capture_state *state);

/* contents.c. False only if the sink fails. */
bool vms_capture_contents(struct vms_capture *capture, struct vms_error *err);

/* privileges.c. Does nothing unless we are root and the target is not. */
bool vms_become_owner_of(const struct vms_target *target, struct vms_error *err);
bool vms_become_user(uid_t user, gid_t group, struct vms_error *err);
