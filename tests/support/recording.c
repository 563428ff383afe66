#include "tests/support/recording.h"

#include "agent/worker/process.h"
#include "common/base/buffer.h"

static struct vms_test_heap latest;

struct vms_test_process *vms_test_ready(struct vms_test_process *process)
{
    vms_test_await(process, "ready");
    return process;
}

static char *keep(const char *text)
{
    return vms_arena_strdup(&vms_test_arena, text ? text : "");
}

static void add_stacks(struct vms_test_heap *heap, const Vms__Stacks *stacks)
{
    const uint32_t *frame = stacks->frames;
    for (uint32_t i = 0; i < stacks->n_frame_count; i++) {
        uint32_t key = stacks->first_key + i, distance = stacks->n_caller_distance ? stacks->caller_distance[i] : 0;
        if (key == heap->stacks.count)
            vms_vec_push(&heap->stacks, (struct vms_test_stack){.first_frame = heap->stack_frames.count});
        heap->stacks.items[key].frame_count += stacks->frame_count[i];
        heap->stacks.items[key].caller = distance ? key - distance : 0;
        for (uint32_t j = 0; j < stacks->frame_count[i]; j++)
            vms_vec_push(&heap->stack_frames, *frame++);
    }
}

static bool collect(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_test_heap *heap = (struct vms_test_heap *)sink;
    if (!vms_checker_check(&heap->checker, element, err))
        return false;
    switch (element->kind_case) {
    case VMS__ELEMENT__KIND_PROCESS:
        heap->recorded = element->process->recorded;
        break;
    case VMS__ELEMENT__KIND_MISSING:
        heap->missing = FORMAT("%s%s: %s; %s\n", heap->missing, element->missing->what, element->missing->why,
                               keep(element->missing->hint));
        break;
    case VMS__ELEMENT__KIND_IMAGE:
        vms_vec_push(&heap->images, keep(element->image->path));
        break;
    case VMS__ELEMENT__KIND_FRAME:
        vms_vec_push(&heap->frames,
                     (struct vms_test_frame){keep(element->frame->function), keep(element->frame->file),
                                             heap->images.items[element->frame->image], element->frame->inlined});
        break;
    case VMS__ELEMENT__KIND_STACKS:
        add_stacks(heap, element->stacks);
        break;
    case VMS__ELEMENT__KIND_THREAD:
        vms_vec_push(&heap->threads, (Vms__Thread){.id = element->thread->id, .name = keep(element->thread->name)});
        break;
    case VMS__ELEMENT__KIND_BLOCKS:
        for (struct vms_block_cursor at = {.blocks = element->blocks}; vms_blocks_next(&at);)
            vms_vec_push(at.row.kind == VMS__BLOCK_KIND__MAPPING ? &heap->mappings : &heap->blocks, at.row);
        break;
    case VMS__ELEMENT__KIND_HEAP:
        heap->totals = *element->heap;
        heap->totals.footprint_parts = NULL;
        heap->totals.source = keep(element->heap->source);
        break;
    default:
        break;
    }
    return true;
}

static void reset(struct vms_test_heap *heap)
{
    heap->sink.put = collect;
    heap->checker = (struct vms_checker){.parts = VMS_ALL_PARTS};
    heap->totals = (Vms__Heap){.source = keep("")};
    heap->missing = "";
    heap->blocks.count = heap->mappings.count = heap->images.count = heap->frames.count = 0;
    heap->stacks.count = heap->stack_frames.count = heap->threads.count = 0;
    vms_vec_push(&heap->images, "");
    vms_vec_push(&heap->frames, (struct vms_test_frame){"", "", "", false});
    vms_vec_push(&heap->stacks, (struct vms_test_stack){0});
    vms_vec_push(&heap->threads, (Vms__Thread){.name = keep("")});
}

void vms_test_forgo_system_debug_files(void)
{
    setenv("VMSNAP_DEBUG_DIR", "/nonexistent", 1);
}

struct vms_test_heap *vms_test_try_capture(pid_t pid, struct vms_error *err)
{
    vms_test_forgo_system_debug_files();
    Vms__ProcessInfo *info;
    if (!vms_platform_describe(pid, false, &vms_test_arena, &info, err))
        return NULL;
    reset(&latest);
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(&latest.sink);
    vms_builder_header(builder, &(Vms__Header)VMS__HEADER__INIT);
    bool captured = vms_capture_process(info->process, &(struct vms_capture_options){0}, builder, err) &&
                    vms_builder_end(builder, err);
    return captured ? &latest : NULL;
}

struct vms_test_heap *vms_test_capture(pid_t pid)
{
    struct vms_error err = {0};
    ASSERT_OK(vms_test_try_capture(pid, &err));
    return &latest;
}

const struct vms_test_frame *vms_test_frame(const struct vms_test_heap *heap, const struct vms_block *block,
                                            size_t depth)
{
    for (uint32_t key = block->stack; key; key = heap->stacks.items[key].caller) {
        const struct vms_test_stack *stack = &heap->stacks.items[key];
        if (depth < stack->frame_count)
            return &heap->frames.items[heap->stack_frames.items[stack->first_frame + depth]];
        depth -= stack->frame_count;
    }
    return NULL;
}

const char *vms_test_stack(const struct vms_test_heap *heap, const struct vms_block *block)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    for (uint32_t key = block->stack; key; key = heap->stacks.items[key].caller) {
        const struct vms_test_stack *stack = &heap->stacks.items[key];
        for (size_t i = 0; i < stack->frame_count; i++)
            vms_buffer_printf(&text, "%s;",
                              heap->frames.items[heap->stack_frames.items[stack->first_frame + i]].function);
    }
    return keep(vms_buffer_text(&text));
}

static struct vms_test_share share_of(const struct vms_test_heap *heap, const vms_test_blocks *blocks,
                                      const char *function)
{
    struct vms_test_share share = {0};
    VMS_EACH(block, blocks) {
        const struct vms_test_frame *leaf = vms_test_frame(heap, block, 0);
        if (!leaf || strcmp(leaf->function, function) != 0)
            continue;
        share.first = share.blocks++ ? share.first : block;
        share.bytes += block->size;
    }
    return share;
}

struct vms_test_share vms_test_share(const struct vms_test_heap *heap, const char *function)
{
    return share_of(heap, &heap->blocks, function);
}

struct vms_test_share vms_test_mapped(const struct vms_test_heap *heap, const char *function)
{
    return share_of(heap, &heap->mappings, function);
}

const char *vms_test_stack_of(const struct vms_test_heap *heap, const char *function)
{
    const struct vms_block *block = vms_test_share(heap, function).first;
    ck_assert_msg(block, "%s holds no block", function);
    return vms_test_stack(heap, block);
}
