/* Writes batches as a .vmsnap file. The same batches always give the same bytes. */
#pragma once

#include "common/base/vec.h"
#include "common/snapshot/record.h"

struct vms_file_writer {
    struct vms_record_sink sink;
    int fd;
    const char *name;
    uint64_t size;                      /* written so far */
    VMS_VEC(struct vms_record) batches; /* without their data */
};

/* Borrows the descriptor, and the name for messages. */
struct vms_record_sink *vms_file_writer_init(struct vms_file_writer *writer, int fd, const char *name);
void vms_file_writer_deinit(struct vms_file_writer *writer);
/* Writes the index. Fails unless the last batch closed a snapshot. */
bool vms_file_writer_finish(struct vms_file_writer *writer, struct vms_error *err);
