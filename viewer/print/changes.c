#include "viewer/print/changes.h"

#include "common/base/text.h"
#include "viewer/output/labels.h"
#include "viewer/print/subjects.h"

static bool is_in(struct vms_minor_changes minor, size_t row)
{
    return row >= minor.first && row < minor.end;
}

static bool is_counted(const struct vms_change *change)
{
    return change->before.blocks != VMS_UNKNOWN && change->after.blocks != VMS_UNKNOWN;
}

static void print_minor(struct vms_minor_changes minor, const char *hint)
{
    uint64_t rise = minor.rise, fall = minor.fall;
    if (minor.first >= minor.end)
        return;
    VMS_AUTO_FREE char *sums = rise && fall
                                   ? vms_format("+%s and -%s", vms_size_label(rise).text, vms_size_label(fall).text)
                                   : vms_format("%c%s", fall ? '-' : '+', vms_size_label(rise + fall).text);
    vms_print_line(VMS_DIM, "%s and %s with %s (%s)", vms_glyph("…", "..."),
                   vms_quantity_label(minor.end - minor.first, "more row").text, sums, hint);
}

void vms_print_changes(const struct vms_diff *diff, struct vms_group_limits limits)
{
    enum vms_group_by by = diff->tally.by;
    if (!diff->changes.count) {
        vms_print_line(VMS_PLAIN, "No %s changed.", vms_subject_noun(by));
        return;
    }
    const struct vms_column columns[] = {
        {"CHANGE", VMS_RIGHT, 0},
        {by == VMS_BY_REGION ? "REGIONS" : "BLOCKS", VMS_RIGHT, 1},
        {"BEFORE", VMS_RIGHT, 0},
        {"AFTER", VMS_RIGHT, 0},
        {vms_subject_title(by), VMS_TEXT, 0},
        {0},
    };
    VMS_SCOPED(vms_table_deinit) struct vms_table table;
    vms_table_init(&table, columns);
    struct vms_minor_changes minor = vms_diff_minor_changes(diff, limits.rows);
    for (size_t i = 0; i < diff->changes.count; i++) {
        const struct vms_change *change = &diff->changes.items[i];
        if (is_in(minor, i))
            continue;
        vms_table_text(&table, change->bytes > 0 ? VMS_RED : VMS_GREEN,
                       vms_change_label(change->bytes, change->variance).text);
        bool estimated = change->variance > 0;
        vms_table_text(&table, VMS_PLAIN,
                       is_counted(change) ? vms_marked_label(vms_signed_count_label(change->blocks), estimated).text
                       : by == VMS_BY_FOOTPRINT ? ""
                                                : NULL);
        vms_table_text(&table, VMS_PLAIN,
                       change->is_new ? "new" : vms_marked_label(vms_size_label(change->before.bytes), estimated).text);
        vms_table_text(&table, VMS_PLAIN,
                       change->is_released ? "released"
                                           : vms_marked_label(vms_size_label(change->after.bytes), estimated).text);
        vms_table_subject(&table, &change->subject, diff->tally.wrappers, limits.depth);
    }
    vms_table_finish(&table);
    print_minor(minor, limits.hint);
}

void vms_print_changes_json(const struct vms_diff *diff, uint64_t most_rows)
{
    /* Each serves one model. */
    VMS_SCOPED(vms_json_frames_deinit) struct vms_json_frames earlier = {0};
    VMS_SCOPED(vms_json_frames_deinit) struct vms_json_frames later = {0};
    struct vms_minor_changes minor = vms_diff_minor_changes(diff, most_rows);
    for (size_t i = 0; i < diff->changes.count; i++) {
        const struct vms_change *change = &diff->changes.items[i];
        if (is_in(minor, i))
            continue;
        json_t *row = json_object();
        json_object_set_new(row, "delta_bytes", json_integer(change->bytes));
        json_object_set_new(row, "delta_blocks", is_counted(change) ? json_integer(change->blocks) : json_null());
        vms_json_number(row, "before_bytes", change->before.bytes);
        vms_json_number(row, "after_bytes", change->after.bytes);
        vms_json_number(row, "before_blocks", change->before.blocks);
        vms_json_number(row, "after_blocks", change->after.blocks);
        vms_json_estimate(row, change->variance);
        vms_json_print_subject(row, &change->subject, change->is_released ? &earlier : &later);
    }
}

void vms_print_change_of(const char *label, struct vms_diff_sum sum, bool estimated)
{
    if (sum.before != VMS_UNKNOWN && sum.after != VMS_UNKNOWN)
        vms_print_line(VMS_BOLD, "%s: %s %s %s (%s)", label, vms_size_label(sum.before).text, vms_glyph("→", "->"),
                       vms_size_label(sum.after).text,
                       vms_signed_size_label(vms_difference(sum.before, sum.after), estimated).text);
}
