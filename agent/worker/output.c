#include "agent/worker/output.h"

struct vms_sink *vms_worker_output_init(struct vms_worker_output *output, struct vms_record_sink *batches)
{
    output->paused_target = output->walked_heap = false;
    output->heap_cost_ns = 0;
    return vms_tee_init(&output->both, vms_encoder_init(&output->encoder, batches),
                        vms_summarizer_init(&output->summarizer));
}

void vms_worker_output_deinit(struct vms_worker_output *output)
{
    vms_summarizer_deinit(&output->summarizer);
    vms_encoder_deinit(&output->encoder);
}

void vms_worker_output_answer(const struct vms_worker_output *output, struct vms_buffer *answer)
{
    Vms__StoredSnapshot snapshot = VMS__STORED_SNAPSHOT__INIT;
    snapshot.summary = output->summarizer.summary;
    VMS_SET(&snapshot, paused_target, output->paused_target);
    VMS_SET(&snapshot, walked_heap, output->walked_heap);
    VMS_SET(&snapshot, heap_cost_ns, output->heap_cost_ns);
    vms_message_pack(&snapshot, answer);
}

void vms_write_notes(const Vms__Task *task, struct vms_builder *builder)
{
    for (size_t i = 0; i < task->n_notes; i++)
        vms_builder_missing(builder, task->notes[i]->what, task->notes[i]->why, task->notes[i]->hint);
}
