/* Unpacks untrusted batches into checked elements (see checker.h). Elements from a newer version are skipped. */
#pragma once

#include "common/snapshot/checker.h"
#include "common/snapshot/record.h"

struct vms_decoder {
    struct vms_record_sink sink;
    struct vms_sink *out;
    struct vms_checker checker;
    struct vms_arena arena;
    uint64_t snapshots; /* that have ended */
    void *batch;
    struct ZSTD_DCtx_s *decompressor;
};

/* Batches outside `parts` are skipped, and need not be sent. */
struct vms_record_sink *vms_decoder_init(struct vms_decoder *decoder, uint32_t parts, struct vms_sink *out);
void vms_decoder_deinit(struct vms_decoder *decoder);
/* Fails unless the stream stopped right after an end mark. */
bool vms_decoder_finish(const struct vms_decoder *decoder, struct vms_error *err);
