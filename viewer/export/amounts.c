#include "viewer/export/amounts.h"

#include <inttypes.h>

#include "viewer/model/figures.h"

void vms_amounts_of(const struct vms_model_process *process, vms_amounts *out)
{
    uint64_t bytes = 0, blocks = 0;
    out->count = 0;
    VMS_EACH(total, &process->totals) {
        if ((unsigned)total->kind <= VMS__BLOCK_KIND__CPU_SAMPLE)
            vms_vec_push(out, *total);
        if (total->kind == VMS__BLOCK_KIND__MALLOC) {
            bytes = vms_add(bytes, total->bytes);
            blocks = vms_add(blocks, total->count);
        }
    }
    if (!vms_process_has_heap(process) || process->heap->bytes <= bytes)
        return;
    uint64_t all_blocks = process->heap->blocks;
    bool counted = all_blocks != VMS_UNKNOWN && all_blocks >= blocks;
    vms_vec_push(out, (struct vms_total){.bytes = process->heap->bytes - bytes,
                                         .count = counted ? all_blocks - blocks : VMS_UNKNOWN});
}

struct vms_total vms_amount_of_block(const struct vms_block *block)
{
    struct vms_total amount = vms_block_total(block);
    amount.stack = block->stack;
    amount.thread = block->thread;
    amount.block_class = block->block_class;
    amount.kind = block->kind;
    amount.leak = block->leak;
    return amount;
}

static void add_amount(struct vms_amount_sums *sums, const struct vms_total *amount)
{
    if (amount->kind == VMS__BLOCK_KIND__MAPPING) {
        sums->mapping_bytes = vms_add(sums->mapping_bytes, amount->bytes);
    } else if (amount->kind == VMS__BLOCK_KIND__CPU_SAMPLE) {
        sums->cpu_samples = vms_add_known(sums->cpu_samples, amount->count);
    } else {
        sums->has_heap = true;
        sums->has_stacks_or_classes |= amount->stack || amount->block_class;
        sums->heap_bytes = vms_add(sums->heap_bytes, amount->bytes);
        sums->heap_blocks = vms_add(sums->heap_blocks, amount->count);
    }
}

struct vms_amount_sums vms_amount_sums(const struct vms_model *model)
{
    struct vms_amount_sums sums = {0};
    VMS_AUTO_VEC vms_amounts amounts = {0};
    VMS_EACH(process, &model->processes) {
        sums.has_heap |= vms_process_has_heap(*process);
        vms_amounts_of(*process, &amounts);
        VMS_EACH(amount, &amounts)
            add_amount(&sums, amount);
    }
    return sums;
}

void vms_stackless_name(const struct vms_model_process *process, uint32_t block_class, struct vms_buffer *out)
{
    const char *name = process->classes.items[block_class];
    if (name)
        vms_buffer_printf(out, "[%s]", name);
    else
        vms_buffer_puts(out, "(no stack)");
}

void vms_name_with_id(const char *name, uint64_t id, struct vms_buffer *out)
{
    vms_buffer_puts(out, name ? name : id == VMS_UNKNOWN ? "?" : "");
    if (id != VMS_UNKNOWN)
        vms_buffer_printf(out, "[%" PRIu64 "]", id);
}

bool vms_describe_sampling(const struct vms_model *model, struct vms_buffer *out)
{
    uint64_t interval = model->summary->heap->sample_interval;
    if (interval)
        vms_buffer_printf(out, "the heap's figures are estimates, from a sample every %s on average",
                          vms_size_label(interval).text);
    return interval != 0;
}

static bool fail_changed(struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_INVALID, "export it again", "the snapshot changed while it was being exported");
}

static bool pass_blocks(struct vms_block_pass *pass, const Vms__Blocks *blocks, struct vms_error *err)
{
    if (pass->processes_seen > pass->model->processes.count)
        return fail_changed(err);
    const struct vms_model_process *process = pass->model->processes.items[pass->processes_seen - 1];
    for (struct vms_block_cursor at = {.blocks = blocks}; vms_blocks_next(&at);) {
        if (at.row.stack >= process->leaf_of_stack.count || at.row.thread >= process->threads.count ||
            at.row.block_class >= process->classes.count)
            return fail_changed(err);
        if (!pass->block(pass, process, &at.row, err))
            return false;
    }
    return true;
}

static bool put(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_block_pass *pass = (struct vms_block_pass *)sink;
    pass->processes_seen += element->kind_case == VMS__ELEMENT__KIND_PROCESS;
    if (element->kind_case != VMS__ELEMENT__KIND_BLOCKS || (unsigned)element->blocks->kind > VMS__BLOCK_KIND__MAPPING)
        return true;
    return pass_blocks(pass, element->blocks, err);
}

struct vms_sink *vms_block_pass_start(struct vms_block_pass *pass)
{
    pass->sink.put = put;
    pass->processes_seen = 0;
    return &pass->sink;
}
