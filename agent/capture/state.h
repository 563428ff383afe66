/* What the parts of a capture share. */
#pragma once

#include "agent/capture/source.h"
#include "common/base/map.h"
#include "common/base/spans.h"
#include "common/symbols/ranges.h"
#include "common/symbols/symbols.h"

struct vms_captured_image {
    struct vms_code_image code;
    uint32_t key;
    struct vms_map frames; /* from a return address to its place in `frame_keys`: first << 32 | count */
    bool symbols_sought;
    struct vms_symbols *symbols;
    const char *why_no_symbols, *hint;
    uint64_t unnamed_frames;
};

struct vms_classes {
    struct vms_map keys;         /* from a pointer into an image to its class's key plus 1 */
    struct vms_objects *objects; /* the system's runtimes, or NULL */
    bool objects_sought;
    struct vms_map object_keys; /* by the address of a name from `objects` */
    char *window;
    uint64_t window_start, window_size;
    bool left_swapped_pages;
};

struct vms_capture_state {
    struct vms_arena arena;
    struct vms_target *symbol_cache; /* optional: outlasts the capture, and is asked first for what has a build id */
    VMS_VEC(struct vms_captured_image) images;
    struct vms_map image_numbers; /* from an image's key to its index plus 1 */
    vms_ranges loaded;            /* the images that were seen loaded, with their data; the value is an index */
    bool has_cpp_runtime;
    struct vms_captured_image no_image;
    vms_keys frame_keys;
    vms_locations locations;
    uint64_t loading_ns; /* the CPU time spent on loading symbols, which a later capture has at hand */
    bool with_contents, saw_stacks, lacks_lines;
    vms_spans blocks; /* only with contents; one for each block, even an empty one */
    struct vms_classes classes;
    struct vms_leak_search *leaks; /* NULL unless it was asked for */
};

void vms_capture_state_deinit(struct vms_capture_state *state);

/* frames.c. The first gives the loaded image whose code or data holds the address, or NULL. */
const struct vms_captured_image *vms_loaded_image(const struct vms_capture_state *state, uint64_t address);
void vms_capture_report_symbols(struct vms_capture *capture);

/* classes.c */
void vms_capture_report_classes(struct vms_capture *capture);
void vms_classes_deinit(struct vms_classes *classes);

/* leak_search.c. On macOS beginning needs privileges. A process that could not be paused has a failure. */
void vms_leak_search_begin(struct vms_capture *capture);
void vms_leak_search_destroy(struct vms_leak_search *search);
bool vms_leak_search_pause(struct vms_capture *capture);
/* Lets go of the process, unless a scan has. */
void vms_leak_search_resume(struct vms_capture *capture);
/* For a search that has failed: what a system's tool writes to this builder, which the caller destroys, is to mark
 * the blocks. The second follows if the tool has succeeded. */
struct vms_builder *vms_leak_search_listen(struct vms_capture *capture);
void vms_leak_search_adopt_marks(struct vms_leak_search *search);
/* After the blocks have been written. */
void vms_leak_search_report_marks(const struct vms_leak_search *search);
const struct vms_error *vms_leak_search_failure(const struct vms_leak_search *search);
Vms__LeakState vms_leak_search_state(struct vms_leak_search *search, uint64_t address);

/* contents.c. False only if the sink fails. */
bool vms_capture_contents(struct vms_capture *capture, struct vms_error *err);
