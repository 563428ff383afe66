/* A .vmsnap file written from batches, which are checked on their way. It appears under its name only when whole. */
#pragma once

#include "common/snapshot/decoder.h"
#include "common/snapshot/file_writer.h"
#include "viewer/output/output_file.h"

struct vms_snapshot_file {
    struct vms_record_sink sink;
    struct vms_new_file file;
    struct vms_file_writer writer;
    struct vms_decoder decoder;
    bool write_failed; /* so the fault is not the source's */
};

/* `elements` also gets all that the batches hold, unless it is NULL. Release `out` even if this fails. */
bool vms_snapshot_file_open(struct vms_snapshot_file *out, const char *path, struct vms_sink *elements,
                            struct vms_error *err);
bool vms_snapshot_file_commit(struct vms_snapshot_file *out, struct vms_error *err);
void vms_snapshot_file_deinit(struct vms_snapshot_file *out);
#define VMS_SNAPSHOT_FILE_INIT ((struct vms_snapshot_file){.file = {.fd = -1}})
