/* A source of one part of a snapshot: its regions, or its heap. A capture tries a ladder of them, best first. */
#pragma once

#include "agent/platform/platform.h"
#include "common/snapshot/builder.h"

/* One process's capture, as its sources see it. */
struct vms_capture {
    struct vms_target *target;
    const Vms__Process *process;
    struct vms_builder *builder;
    struct vms_capture_state *state;
};

enum vms_outcome {
    VMS_CAPTURED,
    VMS_UNAVAILABLE, /* it wrote nothing, and the next source is tried; the reason may become a "missing" entry */
    VMS_FAILED,      /* the snapshot fails */
};

struct vms_source {
    const char *name; /* as `regions.source` and `heap.source` show it */
    /* Optional. Runs while the worker still has the agent's privileges, and takes handles but parses nothing that the
     * target wrote. The capture has no builder yet. False means unavailable. */
    bool (*open)(const struct vms_capture *capture, void **handles, struct vms_error *why);
    /* Runs as the target's user. A region source starts with vms_builder_region_source, and a heap source ends with
     * vms_builder_heap. */
    enum vms_outcome (*capture)(struct vms_capture *capture, void *handles, struct vms_error *why);
    /* Optional. Follows a successful open. */
    void (*close)(void *handles);
    /* For a heap source that writes stacks without vms_capture_frames, so that they are not reported as missing. */
    bool has_stacks;
    /* It suspends the process, or runs a tool that does, so a watch limits how often it is used. */
    bool pauses_target;
};

/* Heap sources add blocks through this, so that the capture can read their contents afterwards. */
void vms_capture_block(struct vms_capture *capture, const struct vms_block *block);

/* Defines the image, once however often it is given, and returns its key. */
uint32_t vms_capture_image(struct vms_capture *capture, const struct vms_code_image *image);
/* Appends the keys of the frames at a return address: inlined functions first, and always at least one. `image` is a
 * key from vms_capture_image, or 0 for code in no image. Results are cached, and missing symbols are reported. */
void vms_capture_frames(struct vms_capture *capture, uint32_t image, uint64_t return_address, vms_keys *frames);
