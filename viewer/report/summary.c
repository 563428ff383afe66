#include "viewer/report/summary.h"

#include "viewer/analysis/space/access_steps.h"
#include "viewer/model/figures.h"
#include "viewer/model/leaks.h"
#include "viewer/output/labels.h"
#include "viewer/print/footprint.h"
#include "viewer/print/overview.h"
#include "viewer/print/sharing.h"

static json_t *add_row(json_t *rows)
{
    json_t *row = json_object();
    json_array_append_new(rows, row);
    return row;
}

static json_t *list_categories(const struct vms_model *model)
{
    struct vms_model_region sums[VMS_CATEGORY_COUNT];
    size_t count = vms_model_categories(model, sums);
    json_t *rows = json_array();
    for (const struct vms_model_region *sum = sums; sum < sums + count; sum++) {
        json_t *row = add_row(rows);
        vms_json_number(row, "category", sum->category);
        vms_json_number(row, "size", sum->size);
        vms_json_number(row, "resident", sum->resident);
        vms_json_number(row, "dirty", sum->dirty);
        vms_json_number(row, "swapped", sum->swapped);
    }
    return rows;
}

static json_t *list_parts(const Vms__Summary *summary)
{
    struct vms_footprint_part parts[VMS_FOOTPRINT_PARTS];
    size_t count = vms_footprint_parts(summary, parts);
    json_t *rows = json_array();
    for (const struct vms_footprint_part *part = parts; part < parts + count; part++) {
        json_t *row = add_row(rows);
        vms_json_text(row, "title", part->title);
        vms_json_number(row, "category", part->category);
        vms_json_number(row, "size", part->size);
        vms_json_number(row, "margin", vms_margin(part->variance));
    }
    return rows;
}

static json_t *list_processes(const struct vms_model *model)
{
    json_t *rows = json_array();
    VMS_EACH(process, &model->processes) {
        json_t *row = add_row(rows);
        vms_json_text(row, "name", (*process)->info->name);
        vms_json_text(row, "role", (*process)->info->role);
        vms_json_number(row, "pid", (*process)->info->pid);
        vms_json_number(row, "footprint", vms_process_footprint_share(*process));
    }
    return rows;
}

json_t *vms_report_summary(const struct vms_model *model)
{
    json_t *row = vms_overview_json(model->summary, (struct vms_whereabouts){0});
    json_object_del(row, "owner");
    json_object_set_new(row, "categories", list_categories(model));
    json_object_set_new(row, "processes", list_processes(model));
    json_object_set_new(row, "footprint_parts", list_parts(model->summary));
    VMS_AUTO_FREE char *sharing = vms_sharing_note(model), *coverage = vms_leak_coverage_note(model);
    vms_json_text(row, "sum_remark", vms_sum_remark(model->summary));
    vms_json_text(row, "sharing", sharing);
    vms_json_text(row, "leak_coverage", coverage);
    if (vms_header_is_trace(model->summary->header))
        json_object_set_new(row, "accesses", json_real(model->summary->header->elapsed));
    struct vms_leak_figures leaks = vms_model_leaks(model);
    vms_json_number(row, "lost", leaks.searched ? leaks.lost_bytes : VMS_UNKNOWN);
    vms_json_number(row, "lost_margin", vms_margin(leaks.lost_variance));
    return row;
}
