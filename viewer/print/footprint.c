#include "viewer/print/footprint.h"

#include "viewer/model/leaks.h"
#include "viewer/output/labels.h"
#include "viewer/output/table.h"

static void comment_on_unexplained(const struct vms_model *model)
{
    struct vms_footprint_sizes footprint = vms_footprint_of(model->summary);
    size_t without = vms_count_unexplained_processes(model);
    if (without)
        vms_print_line(VMS_DIM, "Unexplained includes all of %s whose blocks are unknown.",
                       vms_quantity_label(without, "process").text);
    else if (vms_footprint_is_poorly_explained(&footprint))
        vms_print_line(VMS_DIM, "Unexplained memory is outside malloc, as pools are; see `regions --largest`.");
}

void vms_print_footprint_parts(const struct vms_model *model)
{
    static const struct vms_column columns[] = {
        {"FOOTPRINT", VMS_LEFT, 0}, {"SIZE", VMS_RIGHT, 0}, {"SHARE", VMS_RIGHT, 1}, {"", VMS_LEFT, 2}, {0},
    };
    struct vms_footprint_part parts[VMS_FOOTPRINT_PARTS];
    size_t count = vms_footprint_parts(model->summary, parts);
    if (!count)
        return;
    VMS_SCOPED(vms_table_deinit) struct vms_table table;
    vms_table_init(&table, columns);
    for (const struct vms_footprint_part *part = parts; part < parts + count; part++) {
        enum vms_style style = vms_category_style(part->category);
        vms_table_text(&table, style, part->title);
        vms_table_text(&table, VMS_PLAIN, vms_estimate_label(part->size, part->variance).text);
        vms_table_share(&table, part->size, part->whole);
        vms_table_bar(&table, style, part->size, part->whole);
    }
    putchar('\n');
    vms_table_finish(&table);
    comment_on_unexplained(model);
}

void vms_json_footprint_parts(json_t *row, const Vms__Summary *summary)
{
    struct vms_footprint_sizes footprint = vms_footprint_of(summary);
    if (!footprint.whole) {
        json_object_set_new(row, "footprint_parts", json_null());
        return;
    }
    json_t *parts = vms_json_child(row, "footprint_parts");
    for (enum vms_footprint_kind kind = 0; kind < VMS_FOOTPRINT_PARTS; kind++)
        vms_json_number(parts, vms_footprint_kind_name(kind), footprint.size[kind]);
}

struct vms_label vms_peak_label(const Vms__Process *process)
{
    struct vms_label label = {""};
    if (process->peak_footprint != VMS_UNKNOWN)
        snprintf(label.text, sizeof label.text, "peak %.16s%s", vms_size_label(process->peak_footprint).text,
                 process->peak_includes_files ? " with file pages" : "");
    return label;
}

void vms_json_peak_footprint(json_t *row, const Vms__Process *process)
{
    vms_json_number(row, "peak_footprint", process ? process->peak_footprint : VMS_UNKNOWN);
    vms_json_flag(row, "peak_includes_files", process && process->peak_includes_files);
}

char *vms_leak_coverage_note(const struct vms_model *model)
{
    struct vms_leak_figures figures = vms_model_leaks(model);
    if (!vms_leaks_cover_little(&figures))
        return NULL;
    return vms_format("the search covers only %.1f%% of the %s: %s is outside the searched blocks",
                      100 * (double)figures.covered_bytes / (double)figures.all_bytes,
                      model->summary->footprint == VMS_UNKNOWN ? "recorded memory" : "footprint",
                      vms_size_label(figures.all_bytes - figures.covered_bytes).text);
}
