#include "viewer/output/stacks.h"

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

void vms_table_call_chain(struct vms_table *table, const struct vms_model_process *process, uint32_t node)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer name = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer callers = {0};
    vms_frame_name(vms_node_frame(process, node), &name);
    for (int shown = 0; shown <= CHAIN_CALLERS && (node = vms_node_caller(process, node)); shown++) {
        vms_buffer_printf(&callers, "%s%s ", shown ? " " : "", vms_glyph("←", "<-"));
        if (shown < CHAIN_CALLERS)
            vms_frame_name(vms_node_frame(process, node), &callers);
        else
            vms_buffer_puts(&callers, vms_glyph("…", "..."));
    }
    vms_table_text_aside(table, VMS_CYAN, vms_buffer_text(&name), vms_buffer_text(&callers));
}

void vms_table_callers(struct vms_table *table, const struct vms_model_process *process, uint32_t node, uint64_t most)
{
    uint64_t depth = 0;
    for (uint32_t above = vms_node_caller(process, node); above; above = vms_node_caller(process, above))
        depth++;
    /* The line that counts the rest would take the room of a single frame. */
    uint64_t shown = depth > most && depth - most > 1 ? most : depth;
    for (uint64_t i = 0; i < shown; i++) {
        node = vms_node_caller(process, node);
        vms_table_blanks(table, table->column_count - 1);
        vms_table_frame(table, VMS_PLAIN, "  ", vms_node_frame(process, node));
    }
    if (shown == depth)
        return;
    VMS_AUTO_FREE char *rest =
        vms_format("  %s %s more (--depth 0 shows all)", vms_glyph("…", "..."), vms_count_label(depth - shown).text);
    vms_table_blanks(table, table->column_count - 1);
    vms_table_text(table, VMS_DIM, rest);
}
