#include "viewer/analysis/growth/kept_stacks.h"

static const struct vms_model_image *keep_image(struct vms_kept_stacks *kept, const struct vms_model_image *image)
{
    if (!image)
        return NULL;
    struct vms_model_image copy = *image;
    copy.path = vms_intern_text(&kept->texts, image->path);
    copy.build_id = vms_intern_text(&kept->texts, image->build_id);
    uint32_t id = vms_intern(&kept->images, &copy, sizeof copy, NULL);
    return kept->images.entries.items[id - 1].data;
}

static uint32_t keep_frame(struct vms_kept_stacks *kept, const struct vms_model_frame *frame)
{
    struct vms_model_frame copy = *frame;
    copy.function = vms_intern_text(&kept->texts, frame->function);
    copy.file = vms_intern_text(&kept->texts, frame->file);
    copy.image = keep_image(kept, frame->image);
    const uint64_t identity[] = {(uintptr_t)copy.function,
                                 (uintptr_t)copy.file,
                                 (uintptr_t)copy.image,
                                 copy.address,
                                 copy.offset,
                                 copy.line,
                                 copy.inlined};
    bool added;
    uint32_t key = vms_intern(&kept->frames, identity, sizeof identity, &added);
    if (added)
        vms_vec_push(&kept->tree.frames, copy);
    return key;
}

uint32_t vms_keep_stack(struct vms_kept_stacks *kept, const struct vms_model_process *process, uint32_t leaf)
{
    struct vms_model_process *tree = &kept->tree;
    if (!tree->nodes.count) {
        vms_vec_push(&tree->frames, process->frames.items[0]);
        vms_vec_push(&tree->nodes, (struct vms_model_node){0});
    }
    VMS_AUTO_VEC VMS_VEC(uint32_t) frames = {0};
    for (uint32_t node = leaf; node; node = vms_node_caller(process, node))
        vms_vec_push(&frames, keep_frame(kept, vms_node_frame(process, node)));
    uint32_t node = 0;
    while (frames.count) {
        uint32_t frame = frames.items[--frames.count];
        uint64_t *callee = vms_map_at(&kept->node_of_call, (uint64_t)node << 32 | frame);
        if (!*callee) {
            *callee = tree->nodes.count;
            vms_vec_push(&tree->nodes, (struct vms_model_node){frame, node});
        }
        node = (uint32_t)*callee;
    }
    return node;
}

void vms_kept_stacks_deinit(struct vms_kept_stacks *kept)
{
    vms_vec_deinit(&kept->tree.frames);
    vms_vec_deinit(&kept->tree.nodes);
    vms_interner_deinit(&kept->texts);
    vms_interner_deinit(&kept->images);
    vms_interner_deinit(&kept->frames);
    vms_map_deinit(&kept->node_of_call);
}
