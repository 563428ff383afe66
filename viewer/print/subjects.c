#include "viewer/print/subjects.h"

#include "common/base/text.h"
#include "viewer/output/labels.h"
#include "viewer/print/groups.h"

const char *vms_subject_noun(enum vms_group_by by)
{
    if (by == VMS_BY_FOOTPRINT)
        return "footprint";
    return by == VMS_BY_REGION ? "region" : vms_group_by_name(by);
}

const char *vms_subject_title(enum vms_group_by by)
{
    static const char *const titles[] = {
        [VMS_BY_STACK] = "CALL STACK", [VMS_BY_FUNCTION] = "CALL SITE", [VMS_BY_IMAGE] = "IMAGE",
        [VMS_BY_THREAD] = "THREAD",    [VMS_BY_SIZE] = "BLOCK SIZE",    [VMS_BY_CLASS] = "CLASS",
        [VMS_BY_PROCESS] = "PROCESS",  [VMS_BY_REGION] = "REGION TYPE", [VMS_BY_FOOTPRINT] = "FOOTPRINT OF",
    };
    return titles[by];
}

static bool is_process(const struct vms_subject *subject)
{
    return subject->by == VMS_BY_PROCESS || subject->by == VMS_BY_FOOTPRINT;
}

void vms_subject_name(const struct vms_subject *subject, struct vms_wrappers *wrappers, struct vms_buffer *out)
{
    if (!subject->known)
        vms_buffer_printf(out, "(%s unknown)", vms_subject_noun(subject->by));
    else if (subject->by == VMS_BY_STACK)
        vms_frame_name(vms_node_frame(subject->process, vms_call_site(wrappers, subject->process, subject->leaf)), out);
    else if (subject->by == VMS_BY_SIZE)
        vms_buffer_puts(out, vms_quantity_label(subject->number, "byte").text);
    else if (subject->by == VMS_BY_IMAGE)
        vms_buffer_puts(out, vms_basename(subject->name));
    else
        vms_buffer_puts(out, vms_or(subject->name, vms_id_label(subject->number).text));
}

void vms_table_subject(struct vms_table *table, const struct vms_subject *subject, struct vms_wrappers *wrappers,
                       uint64_t depth)
{
    const char *prefix = subject->mapping ? VMS_MAPPING_MARK : "";
    if (subject->known && subject->by == VMS_BY_STACK) {
        uint32_t site = vms_call_site(wrappers, subject->process, subject->leaf);
        vms_table_frame(table, VMS_CYAN, prefix, vms_node_frame(subject->process, site));
        vms_table_callers(table, subject->process, site, depth - 1);
        return;
    }
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer name = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer aside = {0};
    vms_buffer_puts(&name, prefix);
    vms_subject_name(subject, wrappers, &name);
    if (subject->known && subject->by == VMS_BY_IMAGE)
        vms_buffer_puts(&aside, subject->name);
    else if (!subject->name || subject->number == VMS_UNKNOWN)
        vms_buffer_puts(&aside, vms_or(subject->role, ""));
    else if (is_process(subject))
        vms_buffer_puts(&aside, vms_pid_label(subject->number, subject->role).text);
    else
        vms_buffer_printf(&aside, "id %s", vms_id_label(subject->number).text);
    vms_table_text_aside(table, subject->known ? VMS_CYAN : VMS_DIM, vms_buffer_text(&name), vms_buffer_text(&aside));
}

void vms_json_print_subject(json_t *row, const struct vms_subject *subject, struct vms_json_frames *frames)
{
    enum vms_group_by by = subject->by;
    vms_json_text(row, "by", vms_subject_noun(is_process(subject) ? VMS_BY_PROCESS : by));
    vms_json_text(row, "kind",
                  !vms_tally_sums_heap(by) ? vms_subject_noun(by)
                  : subject->mapping       ? "mapping"
                                           : "malloc");
    if (by == VMS_BY_SIZE)
        vms_json_number(row, "key", subject->number);
    else if (!subject->name && subject->number != VMS_UNKNOWN)
        vms_json_text(row, "key", vms_id_label(subject->number).text);
    else if (by != VMS_BY_STACK)
        vms_json_text(row, "key", subject->name);
    if (by == VMS_BY_THREAD || is_process(subject))
        vms_json_number(row, by == VMS_BY_THREAD ? "thread_id" : "pid", subject->number);
    if (is_process(subject))
        vms_json_text(row, "role", subject->role);
    vms_json_begin_row(row);
    if (by == VMS_BY_STACK)
        vms_json_print_frames(frames, subject->process, subject->leaf);
    vms_json_end_row();
}

static struct vms_label with_sign(int64_t value, bool estimated, struct vms_label (*label_of)(uint64_t))
{
    struct vms_label label;
    const char *sign = value > 0 ? "+" : value < 0 ? "-" : "";
    snprintf(label.text, sizeof label.text, "%s%s%.36s", estimated ? "~" : "", sign,
             label_of(value < 0 ? -(uint64_t)value : (uint64_t)value).text);
    return label;
}

struct vms_label vms_signed_size_label(int64_t bytes, bool estimated)
{
    return with_sign(bytes, estimated, vms_size_label);
}

struct vms_label vms_change_label(int64_t bytes, double variance)
{
    uint64_t margin = vms_margin(variance);
    struct vms_label label = vms_signed_size_label(bytes, false);
    if (margin)
        snprintf(label.text, sizeof label.text, "%.16s %.3s%.16s", vms_signed_size_label(bytes, true).text,
                 vms_glyph("±", "+-"), vms_size_label(margin).text);
    return label;
}

struct vms_label vms_signed_count_label(int64_t count)
{
    return with_sign(count, false, vms_count_label);
}
