/* A source of one part of a snapshot: its regions, or its heap. A capture tries a list of them, best first. */
#pragma once

#include "agent/platform/platform.h"
#include "common/snapshot/builder.h"
#include "common/snapshot/sampling.h"

/* One process's capture, as its sources see it. */
struct vms_capture {
    struct vms_target *target;
    const Vms__Process *process;
    struct vms_builder *builder;
    struct vms_capture_state *state;
    const struct vms_sampling *sampling; /* NULL unless it is a capture of CPU samples */
    bool spares_swap;                    /* it is one of many, and must not keep bringing swapped memory back in */
    uint64_t deadline_ns;                /* as in its options */
};

enum vms_outcome {
    VMS_CAPTURED,
    VMS_UNAVAILABLE, /* it wrote nothing, and the next source is tried; the reason may become a "missing" entry */
    VMS_FAILED,      /* the snapshot fails */
};

struct vms_source {
    const char *name; /* as `regions.source` and `heap.source` show it */
    /* Optional. Takes handles. On macOS the worker still has the agent's privileges then, so it must parse nothing that
     * the target wrote. The capture has no builder yet. False means unavailable. */
    bool (*open)(const struct vms_capture *capture, void **handles, struct vms_error *why);
    /* Runs without privileges. A region source starts with vms_builder_region_source, and a heap source ends with
     * vms_builder_heap. */
    enum vms_outcome (*capture)(struct vms_capture *capture, void *handles, struct vms_error *why);
    /* Optional. Follows a successful open. */
    void (*close)(void *handles);
    /* For a heap source that writes stacks without vms_capture_frames, so that they are not reported as missing. */
    bool has_stacks;
    /* It suspends the process, or runs a tool that does, so a watch limits how often it is used. */
    bool pauses_target;
    /* It reads the whole heap of the running process, so a watch limits how often it does that to a large one. */
    bool walks_heap;
    /* For a heap source that follows the steps below, so that its blocks can be searched for leaks. */
    bool can_be_scanned;
};

/* If this is true, all threads are stopped when a source that can be scanned starts. It then lists its live blocks, in
 * any order, and calls vms_capture_scan, which lets the process run again. Only after that does it do slow work, such
 * as naming frames, and give the same blocks to vms_capture_block, which marks them. Without a search, the three
 * functions do nothing. */
bool vms_capture_seeks_leaks(const struct vms_capture *capture);
void vms_capture_list_block(struct vms_capture *capture, uint64_t address, uint64_t size);
/* Memory whose pointers count whether or not anything points to it, such as a raw mapping. */
void vms_capture_list_root(struct vms_capture *capture, uint64_t address, uint64_t size);
/* `why_partial` is NULL, or a constant that says why there are live blocks that were not listed. Call this without a
 * stop too, since the marks may then come from a system's tool. */
void vms_capture_scan(struct vms_capture *capture, const char *why_partial);

/* Heap sources add blocks through this, so that the capture can read their contents afterwards. */
void vms_capture_block(struct vms_capture *capture, const struct vms_block *block);

/* The key of the C++ class of an object that starts with this word, or 0. It needs the images' `data_end`. */
uint32_t vms_capture_class(struct vms_capture *capture, uint64_t first_word);
/* Before the next two, for each block of which vms_block_may_hold_classes is true, in order of address. */
void vms_capture_expect_classes(struct vms_capture *capture, uint64_t address, uint64_t size);
/* As vms_capture_class, after trying the system's own runtimes (agent/capture/objects.h). */
uint32_t vms_capture_object_class(struct vms_capture *capture, uint64_t first_word, uint64_t size);
/* That, for a source that has not read its blocks and asks in order of address. It reads only if there is a runtime. */
uint32_t vms_capture_class_of_block(struct vms_capture *capture, uint64_t address, uint64_t size);

/* Defines the image, once however often it is given, and returns its key. */
uint32_t vms_capture_image(struct vms_capture *capture, const struct vms_code_image *image);
/* Defines the images that are loaded now, and returns how many are new. A capture does so before a heap or samples. */
size_t vms_capture_loaded_images(struct vms_capture *capture);
/* The key of the loaded image whose code is at that address, or 0. */
uint32_t vms_capture_image_at(const struct vms_capture *capture, uint64_t address);
/* Appends the keys of the frames at a return address: inlined functions first, and always at least one. `image` is a
 * key from vms_capture_image, or 0 for code in no image. Results are cached, and missing symbols are reported. */
void vms_capture_frames(struct vms_capture *capture, uint32_t image, uint64_t return_address, vms_keys *frames);
