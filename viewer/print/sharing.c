#include "viewer/print/sharing.h"

#include "viewer/analysis/growth/tally.h"
#include "viewer/analysis/space/sharing.h"
#include "viewer/model/figures.h"
#include "viewer/output/labels.h"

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

char *vms_sharing_note(const struct vms_model *model)
{
    struct vms_buffer note = {0};
    uint64_t largest = vms_footprint_shared_outside(model);
    if (vms_heaps_overlap(model->summary))
        vms_buffer_printf(&note, "The heaps overlap by %s, as a forked process's includes what it inherited. ",
                          vms_size_label(model->summary->heap_overlap).text);
    if (vms_heaps_may_overlap(model))
        vms_buffer_puts(&note, "The heaps may overlap, as a forked process's includes what it inherited. ");
    if (largest)
        vms_buffer_printf(&note,
                          "Pages that are shared with processes outside the snapshot count only in part: with them, "
                          "one process alone has %s. ",
                          vms_size_label(largest).text);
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
    if (vms_tally_sums_heap(by) && (vms_heaps_overlap(first) || vms_heaps_overlap(last)))
        vms_print_line(VMS_YELLOW, "The heaps of forked processes overlap; --by footprint counts each page once.");
}
