#include "viewer/print/stacks.h"

#include "common/base/text.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"

enum { CHAIN_CALLERS = 3 };

void vms_table_frame(struct vms_table *table, enum vms_style style, const char *prefix,
                     const struct vms_model_frame *frame)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer name = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer place = {0};
    vms_buffer_puts(&name, prefix);
    vms_frame_name(frame, &name);
    vms_frame_place(frame, &place);
    if (frame->inlined)
        vms_buffer_puts(&place, place.size ? ", inlined" : "inlined");
    vms_table_text_aside(table, style, vms_buffer_text(&name), vms_buffer_text(&place));
}

/* How many frames in a row, from `node` outwards, have no name and are in one image. */
static uint64_t nameless_run(const struct vms_model_process *process, uint32_t node, uint32_t *after)
{
    const struct vms_model_image *image = vms_node_frame(process, node)->image;
    uint64_t count = 0;
    for (*after = node; *after; *after = vms_node_caller(process, *after), count++)
        if (vms_node_frame(process, *after)->function || vms_node_frame(process, *after)->image != image)
            break;
    return count;
}

/* The nearest caller that tells a reader something new: one with a name, and another one. 0 if there is none. */
static uint32_t next_named_caller(const struct vms_model_process *process, uint32_t node, bool *skipped)
{
    const char *own = vms_node_frame(process, node)->function;
    *skipped = false;
    while ((node = vms_node_caller(process, node))) {
        const char *name = vms_node_frame(process, node)->function;
        if (name && !vms_text_equal(name, own))
            break;
        *skipped |= !name;
    }
    return node;
}

void vms_table_call_chain(struct vms_table *table, const struct vms_model_process *process, uint32_t node)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer name = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer callers = {0};
    vms_frame_name(vms_node_frame(process, node), &name);
    for (int shown = 0; node; shown++) {
        bool skipped;
        node = next_named_caller(process, node, &skipped);
        if (skipped || (node && shown == CHAIN_CALLERS))
            vms_buffer_printf(&callers, " %s", vms_glyph("← …", "<- ..."));
        if (!node || shown == CHAIN_CALLERS)
            break;
        vms_buffer_printf(&callers, " %s %s", vms_glyph("←", "<-"), vms_node_frame(process, node)->function);
    }
    vms_table_text_aside(table, VMS_CYAN, vms_buffer_text(&name), callers.size ? vms_buffer_text(&callers) + 1 : NULL);
}

/* Adds the row for `node`, and returns the node of the next one. */
static uint32_t add_caller(struct vms_table *table, const struct vms_model_process *process, uint32_t node, bool fold)
{
    const struct vms_model_frame *frame = vms_node_frame(process, node);
    uint32_t after = 0;
    uint64_t nameless = fold ? nameless_run(process, node, &after) : 0;
    vms_table_blanks(table, table->column_count - 1);
    if (nameless < 2) {
        vms_table_frame(table, VMS_PLAIN, "  ", frame);
        return vms_node_caller(process, node);
    }
    const char *path = frame->image ? frame->image->path : NULL;
    VMS_AUTO_FREE char *text = vms_format("  %s frames without names%s%s", vms_count_label(nameless).text,
                                          path ? " in " : "", path ? vms_basename(path) : "");
    vms_table_text(table, VMS_DIM, text);
    return after;
}

static uint64_t count_frames(const struct vms_model_process *process, uint32_t node)
{
    uint64_t count = 0;
    for (; node; node = vms_node_caller(process, node))
        count++;
    return count;
}

void vms_table_callers(struct vms_table *table, const struct vms_model_process *process, uint32_t node, uint64_t most)
{
    node = vms_node_caller(process, node);
    bool is_short_of_room = count_frames(process, node) > most;
    for (uint64_t rows = 0; node && rows < most; rows++)
        node = add_caller(table, process, node, is_short_of_room);
    /* The line that counts the rest would take the room of a single frame. */
    if (node && !vms_node_caller(process, node))
        node = add_caller(table, process, node, false);
    if (!node)
        return;
    VMS_AUTO_FREE char *rest = vms_format("  %s %s more (--depth 0 shows all)", vms_glyph("…", "..."),
                                          vms_count_label(count_frames(process, node)).text);
    vms_table_blanks(table, table->column_count - 1);
    vms_table_text(table, VMS_DIM, rest);
}

static char *encode_frame(const struct vms_model_frame *frame)
{
    json_t *object = json_object();
    vms_json_text(object, "function", frame->function);
    vms_json_text(object, "file", frame->file);
    vms_json_number(object, "line", frame->line ? frame->line : VMS_UNKNOWN);
    vms_json_text(object, "image", frame->image ? frame->image->path : NULL);
    vms_json_text(object, "build_id", frame->image ? frame->image->build_id : NULL);
    vms_json_address(object, "offset", frame->offset);
    vms_json_address(object, "address", frame->address);
    vms_json_flag(object, "inlined", frame->inlined);
    return vms_json_encode(object);
}

void vms_json_print_frames(struct vms_json_frames *frames, const struct vms_model_process *process, uint32_t leaf)
{
    fputs(leaf ? ",\"frames\":[" : ",\"frames\":null", stdout);
    for (uint32_t node = leaf; node; node = vms_node_caller(process, node)) {
        uint64_t *known =
            vms_map_at(&frames->encoding_of_frame, (uint64_t)process->index << 32 | process->nodes.items[node].frame);
        if (!*known) {
            vms_vec_push(&frames->encodings, encode_frame(vms_node_frame(process, node)));
            *known = frames->encodings.count;
        }
        fputs(frames->encodings.items[*known - 1], stdout);
        putchar(vms_node_caller(process, node) ? ',' : ']');
    }
}

void vms_json_frames_deinit(struct vms_json_frames *frames)
{
    VMS_EACH(encoding, &frames->encodings) {
        free(*encoding);
    }
    vms_vec_deinit(&frames->encodings);
    vms_map_deinit(&frames->encoding_of_frame);
}
