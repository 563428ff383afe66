#include "viewer/model/model.h"

#include "common/base/text.h"
#include "common/snapshot/checker.h"

static const char *keep_text(struct vms_model *model, const char *text)
{
    return text && *text ? vms_intern_text(&model->texts, text) : NULL;
}

static void open_process(struct vms_model *model, const Vms__Process *info)
{
    struct vms_model_process *process = vms_arena_alloc(&model->arena, 1, sizeof *process);
    process->index = model->processes.count;
    process->info = vms_message_copy(&model->arena, info);
    vms_vec_push(&process->images, NULL);
    vms_vec_push(&process->frames, (struct vms_model_frame){.address = VMS_UNKNOWN, .offset = VMS_UNKNOWN});
    vms_vec_push(&process->nodes, (struct vms_model_node){0});
    vms_vec_push(&process->leaf_of_stack, 0);
    vms_vec_push(&process->threads, (struct vms_model_thread){.id = VMS_UNKNOWN});
    vms_vec_push(&process->classes, NULL);
    vms_vec_push(&model->processes, process);
}

static struct vms_model_region make_region(struct vms_model *model, const Vms__Region *region, uint64_t count)
{
    return (struct vms_model_region){
        .start = region->start,
        .size = region->size,
        .resident = region->resident,
        .dirty = region->dirty,
        .swapped = region->swapped,
        .proportional = vms_region_proportional_use(region),
        .dirty_in_cache = region->dirty_in_cache,
        .count = count,
        .type = keep_text(model, region->type),
        .protection = keep_text(model, region->protection),
        .max_protection = keep_text(model, region->max_protection),
        .sharing = keep_text(model, region->sharing),
        .detail = keep_text(model, region->detail),
        .category = (unsigned)region->category <= VMS__CATEGORY__SYSTEM ? region->category : VMS__CATEGORY__OTHER,
    };
}

static void add_image(struct vms_model *model, struct vms_model_process *process, const Vms__Image *element)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer hex = {0};
    vms_buffer_hex(&hex, element->build_id.data, element->build_id.len);
    struct vms_model_image *image = vms_arena_alloc(&model->arena, 1, sizeof *image);
    *image = (struct vms_model_image){keep_text(model, element->path), keep_text(model, vms_buffer_text(&hex)),
                                      element->address, element->size, element->file_offset};
    vms_vec_push(&process->images, image);
}

static void add_frame(struct vms_model *model, struct vms_model_process *process, const Vms__Frame *element)
{
    struct vms_model_frame frame = {
        .function = keep_text(model, element->function),
        .file = keep_text(model, element->file),
        .image = process->images.items[element->image],
        .address = element->address,
        .offset = element->offset,
        .line = element->line,
        .inlined = element->inlined,
    };
    vms_vec_push(&process->frames, frame);
}

/* Frames come leaf first and the tree grows from the root, so a stack enters it only once it is whole. */
static void close_stack(struct vms_model *model, struct vms_model_process *process, uint32_t caller_key)
{
    if (!model->stack_is_open)
        return;
    uint32_t node = process->leaf_of_stack.items[caller_key];
    while (model->open_stack.count) {
        uint32_t frame = model->open_stack.items[--model->open_stack.count];
        uint64_t *callee = vms_map_at(&model->node_of_call, (uint64_t)node << 32 | frame);
        if (!*callee) {
            *callee = process->nodes.count;
            vms_vec_push(&process->nodes, (struct vms_model_node){frame, node});
        }
        node = (uint32_t)*callee;
    }
    vms_vec_push(&process->leaf_of_stack, node);
    model->stack_is_open = false;
}

static void add_stacks(struct vms_model *model, struct vms_model_process *process, const Vms__Stacks *stacks)
{
    const uint32_t *frame = stacks->frames;
    for (uint32_t row = 0; row < stacks->n_frame_count; row++) {
        uint32_t key = stacks->first_key + row;
        if (key != process->leaf_of_stack.count)
            close_stack(model, process, 0);
        model->stack_is_open = true;
        for (uint32_t i = 0; i < stacks->frame_count[row]; i++)
            vms_vec_push(&model->open_stack, *frame++);
        if (stacks->caller_distance[row])
            close_stack(model, process, key - stacks->caller_distance[row]);
    }
}

static bool visit_blocks(struct vms_model *model, struct vms_model_process *process, const Vms__Blocks *blocks,
                         struct vms_error *err)
{
    struct vms_block_visitor *visitor = model->visitor;
    bool is_heap = blocks->kind == VMS__BLOCK_KIND__MALLOC, is_mapping = blocks->kind == VMS__BLOCK_KIND__MAPPING;
    if (!visitor || !visitor->block || !(is_heap || (is_mapping && visitor->with_mappings)))
        return true;
    for (struct vms_block_cursor at = {.blocks = blocks}; vms_blocks_next(&at);) {
        if (is_heap) {
            struct vms_total share = vms_block_total(&at.row);
            process->listed_blocks = vms_add(process->listed_blocks, share.count);
            process->listed_bytes = vms_add(process->listed_bytes, share.bytes);
        }
        if (!visitor->block(visitor, process, &at.row, err))
            return false;
    }
    return true;
}

static void close_process(struct vms_model *model, struct vms_model_process *process)
{
    close_stack(model, process, 0);
    vms_map_deinit(&model->node_of_call);
    /* Totals say the same as a list of regions, with less detail. */
    for (size_t i = 0, wanted = process->regions.count ? 0 : model->region_totals.count; i < wanted; i++)
        vms_vec_push(&process->regions, model->region_totals.items[i]);
    model->region_totals.count = 0;
}

static bool add_to_process(struct vms_model *model, struct vms_model_process *process, const Vms__Element *element,
                           struct vms_error *err)
{
    switch (element->kind_case) {
    case VMS__ELEMENT__KIND_MISSING:
        vms_vec_push(&process->missing, vms_message_copy(&model->arena, element->missing));
        break;
    case VMS__ELEMENT__KIND_REGION_SOURCE:
        process->has_regions = true;
        break;
    case VMS__ELEMENT__KIND_REGION:
        vms_vec_push(&process->regions, make_region(model, element->region, 1));
        break;
    case VMS__ELEMENT__KIND_REGION_TOTAL:
        vms_vec_push(&model->region_totals,
                     make_region(model, element->region_total->sum, element->region_total->count));
        break;
    case VMS__ELEMENT__KIND_IMAGE:
        add_image(model, process, element->image);
        break;
    case VMS__ELEMENT__KIND_FRAME:
        add_frame(model, process, element->frame);
        break;
    case VMS__ELEMENT__KIND_STACKS:
        add_stacks(model, process, element->stacks);
        break;
    case VMS__ELEMENT__KIND_THREAD:
        vms_vec_push(&process->threads,
                     (struct vms_model_thread){element->thread->id, keep_text(model, element->thread->name)});
        break;
    case VMS__ELEMENT__KIND_BLOCK_CLASS:
        vms_vec_push(&process->classes, keep_text(model, element->block_class->name));
        break;
    case VMS__ELEMENT__KIND_TOTALS:
        close_stack(model, process, 0);
        for (struct vms_total_cursor at = {.totals = element->totals}; vms_totals_next(&at);)
            vms_vec_push(&process->totals, at.row);
        break;
    case VMS__ELEMENT__KIND_SIZE_TOTALS:
        for (size_t i = 0; i < element->size_totals->n_size; i++)
            vms_vec_push(&process->size_totals, vms_size_total_at(element->size_totals, i));
        break;
    case VMS__ELEMENT__KIND_HEAP:
        process->heap = vms_message_copy(&model->arena, element->heap);
        break;
    case VMS__ELEMENT__KIND_BLOCKS:
        close_stack(model, process, 0);
        return visit_blocks(model, process, element->blocks, err);
    case VMS__ELEMENT__KIND_CONTENTS:
        return !model->visitor || !model->visitor->contents ||
               model->visitor->contents(model->visitor, process, element->contents, err);
    case VMS__ELEMENT__KIND_PROCESS:
    case VMS__ELEMENT__KIND_END:
        close_process(model, process);
        break;
    default:
        break;
    }
    return true;
}

static bool put(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_model *model = (struct vms_model *)sink;
    if (model->summary)
        return vms_fail_damaged(err, "more follows its end mark");
    if (!model->summarizer.sink.put(&model->summarizer.sink, element, err))
        return false;
    size_t count = model->processes.count;
    if (count && !add_to_process(model, model->processes.items[count - 1], element, err))
        return false;
    if (element->kind_case == VMS__ELEMENT__KIND_PROCESS)
        open_process(model, element->process);
    if (element->kind_case == VMS__ELEMENT__KIND_END) {
        model->summary = model->summarizer.summary;
        VMS_EACH(process, &model->processes)
            (*process)->proportional = model->summary->proportional;
    }
    return true;
}

struct vms_sink *vms_model_init(struct vms_model *model, struct vms_block_visitor *visitor)
{
    *model = (struct vms_model){.sink = {put}, .visitor = visitor};
    vms_summarizer_init(&model->summarizer);
    return &model->sink;
}

void vms_model_deinit(struct vms_model *model)
{
    VMS_EACH(item, &model->processes) {
        struct vms_model_process *process = *item;
        vms_vec_deinit(&process->regions);
        vms_vec_deinit(&process->missing);
        vms_vec_deinit(&process->totals);
        vms_vec_deinit(&process->size_totals);
        vms_vec_deinit(&process->images);
        vms_vec_deinit(&process->frames);
        vms_vec_deinit(&process->nodes);
        vms_vec_deinit(&process->leaf_of_stack);
        vms_vec_deinit(&process->threads);
        vms_vec_deinit(&process->classes);
    }
    vms_vec_deinit(&model->processes);
    vms_vec_deinit(&model->open_stack);
    vms_vec_deinit(&model->region_totals);
    vms_map_deinit(&model->node_of_call);
    vms_interner_deinit(&model->texts);
    vms_summarizer_deinit(&model->summarizer);
    vms_arena_deinit(&model->arena);
}
