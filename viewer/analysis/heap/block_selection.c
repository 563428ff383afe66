#include "viewer/analysis/heap/block_selection.h"

enum { SLACK = 4096 };

static int largest_first(const void *left, const void *right)
{
    const struct vms_chosen_block *a = left, *b = right;
    int order = VMS_COMPARE(b->block.size, a->block.size);
    if (!order)
        order = VMS_COMPARE(a->process->index, b->process->index);
    return order ? order : VMS_COMPARE(a->block.address, b->block.address);
}

static void keep_largest(struct vms_block_selection *selection)
{
    vms_vec_sort(&selection->kept, largest_first);
    if (selection->kept.count <= selection->most)
        return;
    selection->kept.count = (size_t)selection->most;
    selection->least_size = selection->kept.items[selection->kept.count - 1].block.size + 1;
}

static bool visit(struct vms_block_visitor *visitor, const struct vms_model_process *process,
                  const struct vms_block *block, struct vms_error *err)
{
    struct vms_block_selection *selection = (struct vms_block_selection *)visitor;
    if (!vms_block_filter_accepts(&selection->filter, process, block))
        return true;
    selection->matched++;
    selection->matched_bytes = vms_add(selection->matched_bytes, block->size);
    if (block->weight) {
        struct vms_total share = vms_block_total(block);
        selection->represented_bytes = vms_add(selection->represented_bytes, share.bytes - block->size);
        selection->variance += share.variance;
    }
    if (selection->largest) {
        if (block->size >= selection->least_size)
            vms_vec_push(&selection->kept, (struct vms_chosen_block){process, *block});
        if (selection->kept.count / 2 > vms_add(selection->most, SLACK))
            keep_largest(selection);
        return true;
    }
    if (selection->matched <= selection->skip || selection->chosen == selection->most)
        return true;
    selection->chosen++;
    selection->chosen_bytes = vms_add(selection->chosen_bytes, block->size);
    if (selection->pass_to)
        return selection->pass_to->block(selection->pass_to, process, block, err);
    vms_vec_push(&selection->kept, (struct vms_chosen_block){process, *block});
    return true;
}

struct vms_block_visitor *vms_block_selection_start(struct vms_block_selection *selection)
{
    selection->visitor = (struct vms_block_visitor){.block = visit, .with_mappings = true};
    return &selection->visitor;
}

void vms_block_selection_finish(struct vms_block_selection *selection)
{
    if (!selection->largest)
        return;
    keep_largest(selection);
    selection->chosen = selection->kept.count;
    VMS_EACH(chosen, &selection->kept) {
        selection->chosen_bytes = vms_add(selection->chosen_bytes, chosen->block.size);
    }
}

void vms_block_selection_deinit(struct vms_block_selection *selection)
{
    vms_block_filter_deinit(&selection->filter);
    vms_vec_deinit(&selection->kept);
}
