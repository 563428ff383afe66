#include "viewer/print/sharing.h"

#include "common/base/text.h"
#include "viewer/analysis/growth/ledger.h"
#include "viewer/model/figures.h"
#include "viewer/output/labels.h"

/* The kernel's counters behind a footprint lag a little, and processes are read one after another. */
enum { TOLERATED_PART = 16, TOLERATED_BYTES = 1 << 20 };

struct vms_label vms_footprint_label(const Vms__Summary *summary)
{
    struct vms_label label = vms_size_label(summary->footprint);
    if (vms_summary_is_plain_sum(summary) && !summary->header->at_each_end && summary->footprint != VMS_UNKNOWN)
        snprintf(label.text, sizeof label.text, "%.3s%.32s", vms_glyph("≤", "<="),
                 vms_size_label(summary->footprint).text);
    return label;
}

const char *vms_sum_remark(const Vms__Summary *summary)
{
    if (summary->process_count > 1 && summary->header->at_each_end)
        return ", summed over the processes that were seen alive at their ends";
    if (vms_summary_is_plain_sum(summary))
        return ", counting a shared page once for each process";
    return summary->proportional ? ", counting each shared page once" : "";
}

static bool heaps_overlap(const Vms__Summary *summary)
{
    return summary->heap_overlap && summary->heap_overlap != VMS_UNKNOWN;
}

static bool is_forked_from_another(const struct vms_model *model, const Vms__Process *child)
{
    VMS_EACH(process, &model->processes) {
        const Vms__Process *parent = (*process)->info;
        if (parent->has_pid && parent->pid == child->parent_pid && vms_text_equal(parent->path, child->path))
            return true;
    }
    return false;
}

static void note_overlap(const struct vms_model *model, struct vms_buffer *out)
{
    if (heaps_overlap(model->summary))
        vms_buffer_printf(out, "The heaps overlap by %s, as a forked process's includes what it inherited. ",
                          vms_size_label(model->summary->heap_overlap).text);
    if (model->summary->heap_overlap != VMS_UNKNOWN)
        return;
    VMS_EACH(process, &model->processes) {
        if (vms_process_has_heap(*process) && is_forked_from_another(model, (*process)->info)) {
            vms_buffer_puts(out, "The heaps may overlap, as a forked process's includes what it inherited. ");
            return;
        }
    }
}

/* Processes that share only among themselves add up to no less than the largest. */
static void note_outsiders(const struct vms_model *model, struct vms_buffer *out)
{
    uint64_t sum = model->summary->footprint, largest = 0;
    VMS_EACH(process, &model->processes)
        largest = VMS_MAX(largest, vms_add_known(0, (*process)->info->footprint));
    if (model->summary->proportional && largest > vms_add(sum, sum / TOLERATED_PART + TOLERATED_BYTES))
        vms_buffer_printf(out,
                          "Pages that are shared with processes outside the snapshot count only in part: with them, "
                          "one process alone has %s. ",
                          vms_size_label(largest).text);
}

char *vms_sharing_note(const struct vms_model *model)
{
    struct vms_buffer note = {0};
    note_overlap(model, &note);
    note_outsiders(model, &note);
    if (!note.size)
        return NULL;
    note.size--; /* the last space */
    return vms_buffer_text(&note);
}

void vms_print_sharing(const struct vms_model *model)
{
    VMS_AUTO_FREE char *note = vms_sharing_note(model);
    if (note)
        vms_print_field(VMS_YELLOW, "Shared", "%s", note);
}

void vms_print_sharing_of_change(const Vms__Summary *first, const Vms__Summary *last, enum vms_group_by by)
{
    bool is_plain = vms_summary_is_plain_sum(first) || vms_summary_is_plain_sum(last);
    if (is_plain && first->footprint != VMS_UNKNOWN && last->footprint != VMS_UNKNOWN)
        vms_print_line(VMS_YELLOW, "%s",
                       first->proportional || last->proportional
                           ? "Footprints and regions do not compare: only one side counts each shared page once."
                           : "A shared page counts once for each process, so growth by copy-on-write does not show.");
    if (vms_ledger_sums_heap(by) && (heaps_overlap(first) || heaps_overlap(last)))
        vms_print_line(VMS_YELLOW, "The heaps of forked processes overlap; --by footprint counts each page once.");
}
