/* A sink that passes on one snapshot, with names and lines from symbol files for the frames that lack them. A frame
 * may become several, as inlined functions appear, so frames get new keys. */
#pragma once

#include "common/snapshot/builder.h"
#include "viewer/import/symbol_files.h"

struct vms_namer {
    struct vms_sink sink;
    struct vms_sink *out;
    struct vms_symbol_files *files;
    struct vms_error failure; /* of a symbol file */
    struct vms_arena arena;
    VMS_VEC(struct vms_namer_image) images; /* of all the processes */
    bool has_frames, lacked_names;
    /* Of the process being read. */
    size_t first_image;
    vms_keys last_key_of_frame; /* by old key; item 0 is 0 */
    struct vms_map inlined_addresses;
    const Vms__Missing *missing_symbols;
    bool named_any;
};

/* If `files` is NULL, the result is `out` itself. */
struct vms_sink *vms_namer_init(struct vms_namer *namer, struct vms_symbol_files *files, struct vms_sink *out);
/* After the end mark: fails if a path cannot be read, or is of no build in the snapshot. The sink itself never does,
 * so that a wrong path cannot cost a snapshot that is being taken. */
bool vms_namer_finish(struct vms_namer *namer, struct vms_error *err);
void vms_namer_deinit(struct vms_namer *namer);
