#include "viewer/tui/views/blocks.h"

#include "viewer/output/labels.h"
#include "viewer/tui/views/calls.h"
#include "viewer/tui/views/model_widgets.h"

enum { STACK_BESIDE = 116 };

struct block_list {
    struct vms_node_blocks *blocks; /* NULL until they are read */
    struct vms_list list;
};

static struct block_list *block_list_of(struct vms_tab *tab)
{
    return vms_view_states_get(&tab->states, &vms_blocks_view.state);
}

static void release_blocks(void *state)
{
    vms_node_blocks_kind.destroy(((struct block_list *)state)->blocks);
}

static void adopt_blocks(struct vms_tab *tab, void *blocks)
{
    block_list_of(tab)->blocks = blocks;
}

static void load_blocks(const struct vms_context *context)
{
    const struct vms_calls *calls = vms_calls_of(context->tab);
    if (!block_list_of(context->tab)->blocks)
        vms_tab_load_data(context->app, context->tab, &vms_node_blocks_kind,
                          vms_node_blocks_create(calls->tree, calls->chosen), adopt_blocks);
}

static void draw_summary(const struct vms_node_blocks *blocks, struct vms_pen pen)
{
    const struct vms_block_selection *selection = &blocks->selection;
    vms_pen_write_last(
        &pen, VMS_FAINT, " %s%s, %s", blocks->tree->now->model.summary->heap->sample_interval ? "sampled: " : "",
        vms_quantity_label(selection->matched, "block").text, vms_size_label(selection->matched_bytes).text);
    if (selection->kept.count < selection->matched)
        vms_pen_write_last(&pen, VMS_WARNING, " the largest %s of", vms_count_label(selection->kept.count).text);
    vms_pen_write(&pen, VMS_FAINT, "Blocks at @%zu of ", blocks->tree->now->point);
    vms_pen_write(&pen, VMS_BRIGHT, "%s", vms_tree_name(&blocks->tree->merged, blocks->node));
}

static void draw_block(const struct vms_chosen_block *chosen, struct vms_pen pen)
{
    const struct vms_block *block = &chosen->block;
    const struct vms_model_thread *thread = &chosen->process->threads.items[block->thread];
    VMS_AUTO_FREE char *owner = vms_format("%s %s", vms_id_label(thread->id).text, vms_or(thread->name, ""));
    vms_pen_column(&pen, 16, VMS_ACCENT, vms_address_label(block->address).text);
    vms_pen_column(&pen, 13, VMS_BRIGHT, vms_count_label(block->size).text);
    vms_pen_column(&pen, 8, VMS_INK, vms_duration_label(block->age_ns).text);
    vms_pen_column(&pen, -22, VMS_INK, owner);
    vms_pen_write(&pen, VMS_INK, "%s", vms_or(chosen->process->classes.items[block->block_class], ""));
}

static void draw_blocks(const struct vms_context *context, struct vms_canvas *canvas, struct vms_rect area)
{
    struct vms_tab *tab = context->tab;
    struct block_list *state = context->state;
    const struct vms_node_blocks *blocks = state->blocks;
    if (!blocks) {
        vms_draw_notice(canvas, area, *tab->trouble.message ? "The blocks were not read." : "Reading the blocks…",
                        NULL);
        return;
    }
    if (!blocks->selection.matched) {
        if (blocks->tree->merged.nodes.items[blocks->node].value[VMS_NOW])
            vms_draw_lack(canvas, area, &blocks->tree->now->model, "blocks",
                          "it keeps only totals; `vmclient take` lists every block");
        else
            vms_draw_notice(canvas, area, "All of this frame's blocks have been freed.", NULL);
        return;
    }
    draw_summary(blocks, vms_pen_at(canvas, vms_rect_cut_top(&area, 1), 0));
    bool beside = area.width >= STACK_BESIDE;
    struct vms_rect stack =
        beside ? vms_rect_cut_right(&area, area.width - 82) : vms_rect_cut_bottom(&area, area.height / 3);
    vms_rect_cut_right(&area, beside ? 2 : 0);
    struct vms_pen pen = vms_pen_at(canvas, vms_rect_cut_top(&area, 1), 0);
    vms_pen_write(&pen, VMS_FAINT, "%16s %13s %8s %-22s CLASS", "ADDRESS", "BYTES", "AGE", "THREAD");
    const struct vms_chosen_block *kept = blocks->selection.kept.items;
    for (int i = 0, shown = vms_list_draw(&state->list, canvas, area, blocks->selection.kept.count); i < shown; i++)
        draw_block(&kept[state->list.top + (size_t)i], vms_pen_at(canvas, area, i));
    vms_draw_heading(vms_pen_at(canvas, vms_rect_cut_top(&stack, 1), 0), "Stack");
    vms_draw_stack(canvas, stack, kept[state->list.row].process, kept[state->list.row].block.stack);
}

static size_t count_blocks(const struct block_list *state)
{
    return state->blocks ? state->blocks->selection.kept.count : 0;
}

static void open_dump(const struct vms_context *context)
{
    if (count_blocks(context->state))
        vms_open_child(context->tab, &vms_dump_view);
}

static void choose_block(const struct vms_context *context)
{
    struct block_list *state = context->state;
    if (vms_list_is_activated(&state->list, &context->event))
        open_dump(context);
    else
        vms_list_handle(&state->list, &context->event, count_blocks(state));
}

static void close_blocks(const struct vms_context *context)
{
    vms_close_child(context->tab, &vms_blocks_view);
}

static const struct vms_binding block_keys[] = {
    {{VMS_KEY_ENTER}, "show the block's bytes", open_dump, .hint = "hex dump"},
    {{VMS_KEY_RIGHT}, ", as %s does", .handle = open_dump},
    {{VMS_KEY_ESCAPE}, "go back to the frames", close_blocks, .hint = "back"},
    {{VMS_KEY_LEFT, VMS_KEY_BACKSPACE}, "go back as well", .handle = close_blocks},
    {{VMS_KEY_UP, VMS_KEY_DOWN}, "choose a block", .handle = choose_block},
    VMS_LIST_BINDINGS(choose_block),
    {.keys = {0}},
};

const struct vms_view vms_blocks_view = {
    .name = "Blocks",
    .state = {sizeof(struct block_list), .release = release_blocks},
    .keys = block_keys,
    .draw = draw_blocks,
    .load = load_blocks,
    .child = &vms_dump_view,
};

struct hex_dump {
    struct vms_dump *dump; /* NULL until it is read */
    struct vms_list list;
    size_t rows; /* as last drawn */
};

static void release_dump(void *state)
{
    vms_dump_kind.destroy(((struct hex_dump *)state)->dump);
}

static void adopt_dump(struct vms_tab *tab, void *dump)
{
    struct hex_dump *state = vms_view_states_get(&tab->states, &vms_dump_view.state);
    state->dump = dump;
}

static void load_dump(const struct vms_context *context)
{
    const struct hex_dump *state = context->state;
    const struct block_list *parent = block_list_of(context->tab);
    const struct vms_node_blocks *blocks = parent->blocks;
    if (!state->dump)
        vms_tab_load_data(context->app, context->tab, &vms_dump_kind,
                          vms_dump_create(blocks->tree->now, blocks->selection.kept.items[parent->list.row]),
                          adopt_dump);
}

static uint32_t ink_of_byte(uint8_t byte)
{
    return !byte ? 0x484f58 : byte >= ' ' && byte < 0x7f ? VMS_GOOD : byte < 0x80 ? VMS_WARNING : VMS_ACCENT;
}

static void draw_dump_row(const struct vms_dump *dump, size_t offset, size_t per_row, struct vms_pen pen)
{
    const uint8_t *bytes = (const uint8_t *)dump->bytes.data + offset;
    size_t count = VMS_MIN(per_row, dump->bytes.size - offset);
    vms_pen_write(&pen, VMS_FAINT, "%08zx ", offset);
    for (size_t i = 0; i < per_row; i++) {
        pen.x += i % 8 ? 1 : 2 - !i;
        if (i < count)
            vms_pen_write(&pen, ink_of_byte(bytes[i]), "%02x", bytes[i]);
        else
            pen.x += 2;
    }
    pen.x += 2;
    for (size_t i = 0; i < count; i++)
        vms_pen_write(&pen, ink_of_byte(bytes[i]), "%c", bytes[i] >= ' ' && bytes[i] < 0x7f ? bytes[i] : '.');
}

static void draw_dump(const struct vms_context *context, struct vms_canvas *canvas, struct vms_rect area)
{
    struct vms_tab *tab = context->tab;
    struct hex_dump *state = context->state;
    const struct vms_dump *dump = state->dump;
    if (!dump) {
        vms_draw_notice(canvas, area, *tab->trouble.message ? "The contents were not read." : "Reading the contents…",
                        NULL);
        return;
    }
    struct vms_pen pen = vms_pen_at(canvas, vms_rect_cut_top(&area, 2), 0);
    vms_pen_write(&pen, VMS_FAINT, "Block at ");
    vms_pen_write(&pen, VMS_BRIGHT, "%s", vms_address_label(dump->chosen.block.address).text);
    vms_pen_write(&pen, VMS_FAINT, ", %s", vms_quantity_label(dump->chosen.block.size, "byte").text);
    if (!dump->snapshot->model.summary->header->with_contents) {
        vms_draw_lack(canvas, area, &dump->snapshot->model, "contents",
                      "Tab adds them when you take a snapshot, as `take --with-contents` does");
        return;
    }
    if (dump->bytes.size < dump->chosen.block.size)
        vms_pen_write(&pen, VMS_WARNING, "; the first %s show here", vms_count_label(dump->bytes.size).text);
    size_t per_row = area.width >= 146 ? 32 : area.width >= 76 ? 16 : 8;
    state->rows = (dump->bytes.size + per_row - 1) / per_row;
    for (int i = 0, shown = vms_list_draw(&state->list, canvas, area, state->rows); i < shown; i++)
        draw_dump_row(dump, (state->list.top + (size_t)i) * per_row, per_row, vms_pen_at(canvas, area, i));
}

static void scroll_dump(const struct vms_context *context)
{
    struct hex_dump *state = context->state;
    vms_list_handle(&state->list, &context->event, state->rows);
}

static void close_dump(const struct vms_context *context)
{
    vms_close_child(context->tab, &vms_dump_view);
}

static const struct vms_binding dump_keys[] = {
    {{VMS_KEY_ESCAPE}, "go back to the blocks", close_dump, .hint = "back"},
    {{VMS_KEY_LEFT, VMS_KEY_BACKSPACE}, "go back as well", .handle = close_dump},
    {{VMS_KEY_UP, VMS_KEY_DOWN}, "scroll", .handle = scroll_dump},
    VMS_LIST_BINDINGS(scroll_dump),
    {.keys = {0}},
};

const struct vms_view vms_dump_view = {
    .name = "Hex dump",
    .state = {sizeof(struct hex_dump), .release = release_dump},
    .keys = dump_keys,
    .draw = draw_dump,
    .load = load_dump,
};
