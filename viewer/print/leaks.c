#include "viewer/print/leaks.h"

#include "viewer/output/labels.h"
#include "viewer/print/footprint.h"

static void append_share(struct vms_buffer *text, const struct vms_leak_figures *figures, Vms__LeakState state,
                         const char *fate)
{
    if (figures->of[state].blocks || figures->of[state].bytes)
        vms_buffer_printf(
            text, "%s%s %s in %s", text->size ? ", " : "",
            vms_estimate_label(figures->of[state].bytes, figures->of[state].variance).text, fate,
            vms_marked_label(vms_quantity_label(figures->of[state].blocks, "block"), figures->of[state].variance > 0)
                .text);
}

void vms_print_leak_fields(const struct vms_model *model)
{
    struct vms_leak_figures figures = vms_model_leaks(model);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    append_share(&text, &figures, VMS__LEAK_STATE__LOST, "lost");
    append_share(&text, &figures, VMS__LEAK_STATE__INDIRECTLY_LOST, "indirectly lost");
    bool any_lost = text.size != 0;
    if (!any_lost)
        vms_buffer_puts(&text, "none found");
    append_share(&text, &figures, VMS__LEAK_STATE__REACHABLE, "reachable");
    if (figures.searched < model->processes.count)
        vms_buffer_printf(&text, ", in %zu of %zu processes", figures.searched, model->processes.count);
    VMS_AUTO_FREE char *coverage = vms_leak_coverage_note(model);
    if (coverage)
        vms_buffer_printf(&text, "; %s", coverage);
    if (figures.searched && (model->summary->heap->bytes || model->summary->heap->paused_ns != VMS_UNKNOWN))
        vms_print_field(any_lost ? VMS_RED : coverage ? VMS_YELLOW : VMS_DIM, "Leaks", "%s", vms_buffer_text(&text));
    if (model->summary->heap->paused_ns != VMS_UNKNOWN)
        vms_print_field(VMS_DIM, "Paused", "for %s%s", vms_duration_label(model->summary->heap->paused_ns).text,
                        model->processes.count > 1 ? " in all, one process after another" : "");
}
