/* Where a worker's snapshot goes: to its broker as batches, and into a summary. */
#pragma once

#include "common/base/buffer.h"
#include "common/snapshot/builder.h"
#include "common/snapshot/encoder.h"
#include "common/snapshot/summary.h"
#include "worker.pb-c.h"

/* It must not move. */
struct vms_worker_output {
    struct vms_encoder encoder;
    struct vms_summarizer summarizer;
    struct vms_tee both;
    bool paused_target, walked_heap;
    uint64_t heap_cost_ns;
};

struct vms_sink *vms_worker_output_init(struct vms_worker_output *output, struct vms_record_sink *batches);
void vms_worker_output_deinit(struct vms_worker_output *output);
/* Packs the StoredSnapshot that answers the task, once the snapshot has ended. */
void vms_worker_output_answer(const struct vms_worker_output *output, struct vms_buffer *answer);

void vms_write_notes(const Vms__Task *task, struct vms_builder *builder);
