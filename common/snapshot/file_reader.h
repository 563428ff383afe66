/* Reads a .vmsnap file, which is untrusted. Errors name the file. */
#pragma once

#include "common/base/vec.h"
#include "common/snapshot/record.h"
#include "common/snapshot/sink.h"

struct vms_file_batch {
    uint64_t offset;
    uint32_t size;
    uint8_t part;
    bool last;
};

struct vms_file {
    int fd;
    char *name;
    uint64_t size;
    VMS_VEC(struct vms_file_batch) batches;
    VMS_VEC(size_t) snapshots; /* the first batch of each; there is at least one */
    struct vms_buffer record;
};
#define VMS_FILE_INIT ((struct vms_file){.fd = -1})

/* Whether a file that starts with these bytes is meant to be one. */
bool vms_file_has_magic(const void *start, size_t size);

/* Reads the index only. Release the file even if this fails. */
bool vms_file_open_fd(struct vms_file *file, int borrowed_fd, const char *name, struct vms_error *err);
void vms_file_deinit(struct vms_file *file);

/* Checks every batch's checksum, without decoding any. */
bool vms_file_verify(struct vms_file *file, struct vms_error *err);

/* Some of one snapshot's batches: those in `parts`, less the first `skip` of them. */
struct vms_batch_choice {
    size_t snapshot;
    uint32_t parts;
    uint64_t skip;
};

/* Their size in bytes, headers included. */
uint64_t vms_file_measure(const struct vms_file *file, struct vms_batch_choice choice);
bool vms_file_copy(struct vms_file *file, struct vms_batch_choice choice, struct vms_record_sink *out,
                   struct vms_error *err);
/* Decodes one snapshot. */
bool vms_file_read(struct vms_file *file, size_t snapshot, uint32_t parts, struct vms_sink *out, struct vms_error *err);
