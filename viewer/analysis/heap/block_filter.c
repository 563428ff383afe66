#include "viewer/analysis/heap/block_filter.h"

#include <string.h>

#include "viewer/model/call_site.h"
#include "viewer/model/leaks.h"

static bool name_contains(const struct vms_model_frame *frame, const char *text)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer name = {0};
    vms_frame_name(frame, &name);
    return strstr(vms_buffer_text(&name), text) != NULL;
}

/* A node inherits its caller's verdict, so no stack is ever walked. */
static bool stack_matches(struct vms_block_filter *filter, const struct vms_model_process *process, uint32_t leaf)
{
    if (filter->process != process)
        filter->frame_matches.count = filter->node_matches.count = 0;
    filter->process = process;
    for (size_t key = filter->frame_matches.count; key < process->frames.count; key++)
        vms_vec_push(&filter->frame_matches, name_contains(&process->frames.items[key], filter->function));
    for (size_t i = filter->node_matches.count; i <= leaf; i++) {
        const struct vms_model_node *node = &process->nodes.items[i];
        bool matches = i && (filter->frame_matches.items[node->frame] || filter->node_matches.items[node->caller]);
        vms_vec_push(&filter->node_matches, matches);
    }
    return filter->node_matches.items[leaf];
}

bool vms_block_filter_accepts(struct vms_block_filter *filter, const struct vms_model_process *process,
                              const struct vms_block *block)
{
    if (filter->address != VMS_UNKNOWN && filter->address - block->address >= VMS_MAX(block->size, 1))
        return false;
    if (filter->has_size && block->size != filter->size)
        return false;
    if (filter->only_lost && block->leak != VMS__LEAK_STATE__LOST && block->leak != VMS__LEAK_STATE__INDIRECTLY_LOST)
        return false;
    const char *block_class = process->classes.items[block->block_class];
    if (filter->block_class && (!block_class || !strstr(block_class, filter->block_class)))
        return false;
    return !filter->function || stack_matches(filter, process, process->leaf_of_stack.items[block->stack]);
}

void vms_block_filter_deinit(struct vms_block_filter *filter)
{
    filter->process = NULL;
    vms_vec_deinit(&filter->frame_matches);
    vms_vec_deinit(&filter->node_matches);
}

enum vms_filter_lack vms_block_filter_lack(const struct vms_block_filter *filter, const struct vms_model *model)
{
    const Vms__Heap *heap = model->summary->heap;
    bool has_stacks = !heap->bytes, has_classes = !heap->bytes || heap->classes_sought;
    VMS_EACH(process, &model->processes) {
        has_stacks |= (*process)->nodes.count > 1;
        has_classes |= (*process)->classes.count > 1;
    }
    if (filter->function && !has_stacks)
        return VMS_LACKS_STACKS;
    if (filter->block_class && !has_classes)
        return VMS_LACKS_CLASSES;
    return filter->only_lost && !vms_model_leaks(model).searched ? VMS_LACKS_LEAK_SEARCH : VMS_LACKS_NOTHING;
}
