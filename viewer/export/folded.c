#include "viewer/export/folded.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "viewer/export/amounts.h"
#include "viewer/model/call_site.h"

/* Stacks that differ only in their lines read the same, and are one row. */
struct folding {
    struct vms_interner stacks;
    VMS_VEC(uint64_t) sums;
    VMS_VEC(uint32_t) nodes;
    struct vms_buffer stack, name;
};

static void folding_deinit(struct folding *folding)
{
    vms_interner_deinit(&folding->stacks);
    vms_vec_deinit(&folding->sums);
    vms_vec_deinit(&folding->nodes);
    vms_buffer_deinit(&folding->stack);
    vms_buffer_deinit(&folding->name);
}

static uint64_t measure_of(const struct vms_total *amount, enum vms_measure measure)
{
    if (amount->kind == VMS__BLOCK_KIND__MAPPING)
        return measure == VMS_MEASURE_MAPPINGS ? amount->bytes : 0;
    if (amount->kind == VMS__BLOCK_KIND__CPU_SAMPLE)
        return measure == VMS_MEASURE_SAMPLES && amount->count != VMS_UNKNOWN ? amount->count : 0;
    return measure == VMS_MEASURE_HEAP ? amount->bytes : measure == VMS_MEASURE_BLOCKS ? amount->count : 0;
}

/* The format has no way to quote its separator, which Rust's array types hold. */
static void push_name(struct folding *folding)
{
    for (size_t i = 0; i < folding->name.size; i++)
        if (folding->name.data[i] == ';')
            folding->name.data[i] = ':';
    if (folding->stack.size)
        vms_buffer_puts(&folding->stack, ";");
    vms_buffer_escaped(&folding->stack, vms_buffer_text(&folding->name));
    folding->name.size = 0;
}

static void push_stack(struct folding *folding, const struct vms_model_process *process, const struct vms_total *amount)
{
    if (amount->kind == VMS__BLOCK_KIND__CPU_SAMPLE && amount->thread) {
        const struct vms_model_thread *thread = &process->threads.items[amount->thread];
        vms_name_with_id(thread->name, thread->id, &folding->name);
        push_name(folding);
    }
    for (uint32_t node = process->leaf_of_stack.items[amount->stack]; node; node = vms_node_caller(process, node))
        vms_vec_push(&folding->nodes, node);
    if (!folding->nodes.count) {
        vms_stackless_name(process, amount->block_class, &folding->name);
        push_name(folding);
    }
    while (folding->nodes.count) {
        vms_frame_name(vms_node_frame(process, folding->nodes.items[--folding->nodes.count]), &folding->name);
        push_name(folding);
    }
}

static void fold_process(struct folding *folding, const struct vms_model_process *process, enum vms_measure measure,
                         bool is_one_of_several)
{
    VMS_AUTO_VEC vms_amounts amounts = {0};
    vms_amounts_of(process, &amounts);
    VMS_EACH(amount, &amounts) {
        uint64_t figure = measure_of(amount, measure);
        if (!figure)
            continue;
        folding->stack.size = 0;
        if (is_one_of_several) {
            vms_name_with_id(process->info->name, process->info->pid, &folding->name);
            push_name(folding);
        }
        push_stack(folding, process, amount);
        uint32_t id = vms_intern(&folding->stacks, folding->stack.data, folding->stack.size, NULL);
        if (id > folding->sums.count)
            vms_vec_push(&folding->sums, figure);
        else
            folding->sums.items[id - 1] += figure;
    }
}

bool vms_folded_write(const struct vms_model *model, enum vms_measure measure, struct vms_export_output *out,
                      struct vms_error *err)
{
    VMS_SCOPED(folding_deinit) struct folding folding = {0};
    VMS_EACH(process, &model->processes)
        fold_process(&folding, *process, measure, model->processes.count > 1);
    for (size_t i = 0; i < folding.sums.count; i++) {
        vms_buffer_printf(out->pending, "%s %" PRIu64 "\n", (const char *)folding.stacks.entries.items[i].data,
                          folding.sums.items[i]);
        if (!vms_export_drain(out, err))
            return false;
    }
    return vms_export_flush(out, err);
}
