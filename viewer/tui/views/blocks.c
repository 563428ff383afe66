/* What the frame table opens: a frame's blocks, and a block's bytes. */
#include "viewer/output/labels.h"
#include "viewer/tui/app/app.h"
#include "viewer/tui/views/model_widgets.h"

enum { STACK_BESIDE = 116 };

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

static void draw_blocks(struct vms_app *app, struct vms_tab *tab, struct vms_canvas *canvas, struct vms_rect area)
{
    (void)app;
    struct vms_tree_state *calls = &tab->calls;
    const struct vms_node_blocks *blocks = calls->blocks;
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
    for (int i = 0, shown = vms_list_draw(&calls->block_list, canvas, area, blocks->selection.kept.count); i < shown;
         i++)
        draw_block(&kept[calls->block_list.top + (size_t)i], vms_pen_at(canvas, area, i));
    vms_draw_heading(vms_pen_at(canvas, vms_rect_cut_top(&stack, 1), 0), "Stack");
    vms_draw_stack(canvas, stack, kept[calls->block_list.row].process, kept[calls->block_list.row].block.stack);
}

static bool goes_back(int key)
{
    return key == VMS_KEY_ESCAPE || key == VMS_KEY_LEFT || key == VMS_KEY_BACKSPACE;
}

static bool handle_blocks(struct vms_app *app, struct vms_tab *tab, const struct vms_event *event)
{
    (void)app;
    struct vms_tree_state *calls = &tab->calls;
    size_t count = calls->blocks ? calls->blocks->selection.kept.count : 0;
    if (goes_back(event->key))
        return vms_tab_close_details(tab);
    if (event->key != VMS_KEY_ENTER && event->key != VMS_KEY_RIGHT &&
        (event->key != VMS_KEY_PICK_ROW || event->value != calls->block_list.row))
        return vms_list_handle(&calls->block_list, event, count);
    calls->wants_dump = count != 0;
    calls->dump_list = (struct vms_list){0};
    return true;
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

static void draw_dump(struct vms_app *app, struct vms_tab *tab, struct vms_canvas *canvas, struct vms_rect area)
{
    (void)app;
    struct vms_tree_state *calls = &tab->calls;
    const struct vms_dump *dump = calls->dump;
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
    calls->dump_rows = (dump->bytes.size + per_row - 1) / per_row;
    for (int i = 0, shown = vms_list_draw(&calls->dump_list, canvas, area, calls->dump_rows); i < shown; i++)
        draw_dump_row(dump, (calls->dump_list.top + (size_t)i) * per_row, per_row, vms_pen_at(canvas, area, i));
}

static bool handle_dump(struct vms_app *app, struct vms_tab *tab, const struct vms_event *event)
{
    (void)app;
    return goes_back(event->key) ? vms_tab_close_details(tab)
                                 : vms_list_handle(&tab->calls.dump_list, event, tab->calls.dump_rows);
}

static const struct vms_key_help block_keys[] = {
    {"Enter", "show the block's bytes", VMS_KEY_ENTER, "hex dump"},
    {"Esc", "go back to the frames", VMS_KEY_ESCAPE, "back"},
    {0},
};

static const struct vms_key_help dump_keys[] = {
    {"Esc", "go back to the blocks", VMS_KEY_ESCAPE, "back"},
    {0},
};

const struct vms_view vms_blocks_view = {"Blocks", VMS_NEEDS_SNAPSHOT, block_keys, draw_blocks, handle_blocks};
const struct vms_view vms_dump_view = {"Hex dump", VMS_NEEDS_SNAPSHOT, dump_keys, draw_dump, handle_dump};
