/* The framing that files and the wire share: a 12-byte header with a checksum, then at most 1 MiB. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

enum { VMS_RECORD_HEADER_SIZE = 12, VMS_RECORD_LIMIT = 1 << 20 };

enum vms_record_kind {
    VMS_RECORD_MESSAGE = 1, /* a Request or Reply */
    VMS_RECORD_BATCH,       /* a Batch, compressed */
    VMS_RECORD_INDEX,       /* a piece of a file's Index */
};

struct vms_record {
    uint8_t kind;
    uint8_t part; /* of a batch: an enum vms_part */
    bool last;    /* this batch closes its snapshot */
    const void *data;
    size_t size;
};

/* Make it the first member of the consumer's own struct. The record lasts only for the call. */
struct vms_record_sink {
    bool (*put)(struct vms_record_sink *sink, const struct vms_record *record, struct vms_error *err);
};

void vms_record_write_header(const struct vms_record *record, uint8_t *header);
/* Sets everything but `data`. False if the size is over the limit. */
bool vms_record_read_header(const uint8_t *header, struct vms_record *record);
bool vms_record_checksum_matches(const uint8_t *header, const struct vms_record *record);
