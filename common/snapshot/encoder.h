/* Packs elements into compressed batches. An End element flushes the last one. */
#pragma once

#include "common/snapshot/record.h"
#include "common/snapshot/sink.h"

/* Leaves room for what zstd adds to bytes that do not compress. */
enum { VMS_BATCH_LIMIT = VMS_RECORD_LIMIT - 8192 };

struct vms_encoder {
    struct vms_sink sink;
    size_t batch_target; /* a batch is closed rather than grown past this; at most VMS_BATCH_LIMIT */
    struct vms_record_sink *out;
    struct vms_buffer batch, compressed;
    size_t element_count;
    enum vms_part part;
    struct ZSTD_CCtx_s *compressor;
};

struct vms_sink *vms_encoder_init(struct vms_encoder *encoder, struct vms_record_sink *out);
void vms_encoder_deinit(struct vms_encoder *encoder);
