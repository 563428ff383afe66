#include "viewer/report/outline.h"

#include "viewer/output/json.h"
#include "viewer/output/labels.h"

static bool count_rows(struct vms_report_outline *outline, struct vms_series *series, struct vms_error *err)
{
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    if (!vms_series_read(series, outline->points.items[outline->chosen].index, VMS_CORE_ONLY,
                         vms_model_init(&model, NULL), err))
        return false;
    VMS_EACH(process, &model.processes) {
        outline->rows += (*process)->regions.count + (*process)->totals.count;
        /* A summary does not count raw mappings, so this point stands for all. */
        VMS_EACH(total, &(*process)->totals) {
            if (total->kind == VMS__BLOCK_KIND__MAPPING && total->count != VMS_UNKNOWN)
                outline->blocks += total->count * outline->points.count;
        }
    }
    return true;
}

bool vms_report_outline_read(struct vms_report_outline *outline, struct vms_series *series, struct vms_error *err)
{
    for (size_t i = series->first; i < series->end; i++) {
        const Vms__Summary *summary = vms_series_peek_summary(series, i, err);
        if (!summary && !vms_series_skip_lost(series, &outline->lost, err))
            return false;
        if (!summary)
            continue;
        if (i <= vms_series_chosen(series))
            outline->chosen = outline->points.count;
        if (summary->heap->blocks != VMS_UNKNOWN)
            outline->blocks += summary->heap->blocks;
        vms_timeline_add(&outline->timeline, summary);
        vms_vec_push(&outline->points, (struct vms_outline_point){i, vms_margin(summary->heap->variance),
                                                                  !vms_summary_lacks(summary, "stacks")});
    }
    return outline->points.count == 1 || count_rows(outline, series, err);
}

bool *vms_report_outline_choose(const struct vms_report_outline *outline, size_t wanted, const bool *among)
{
    const struct vms_timeline *timeline = &outline->timeline;
    size_t count = outline->points.count, stretches = VMS_MIN(wanted, count);
    bool *chosen = vms_alloc(count, sizeof *chosen);
    for (size_t stretch = 0; stretch < stretches; stretch++) {
        size_t best = SIZE_MAX;
        for (size_t i = stretch * count / stretches; i < (stretch + 1) * count / stretches; i++)
            if ((!among || among[i]) &&
                (best == SIZE_MAX || outline->points.items[i].has_stacks > outline->points.items[best].has_stacks))
                best = i;
        if (best != SIZE_MAX)
            chosen[best] = true;
    }
    const size_t always[] = {0,
                             count - 1,
                             outline->chosen,
                             timeline->peaks.recorded,
                             timeline->highest[VMS_CURVE_TOTAL],
                             timeline->highest[VMS_CURVE_FOOTPRINT]};
    for (size_t i = 0; i < VMS_COUNT(always); i++)
        if (always[i] < count)
            chosen[always[i]] = true;
    return chosen;
}

static uint64_t index_or_unknown(size_t index)
{
    return index == SIZE_MAX ? VMS_UNKNOWN : index;
}

void vms_report_outline_pack(const struct vms_report_outline *outline, struct vms_pack *pack, json_t *manifest)
{
    const struct vms_timeline *timeline = &outline->timeline;
    const char *const units[] = {
        [VMS_CLOCK_ELAPSED] = timeline->elapsed_unit, [VMS_CLOCK_WALL] = "s", [VMS_CLOCK_INDEX] = "#"};
    struct vms_pack_table table = {.names = {"+index", "heap", "extra", "stacks", "total", "footprint", "margin"}};
    json_t *positions = json_array();
    for (size_t i = 0; i < outline->points.count; i++) {
        const uint64_t *value = timeline->points.items[i].value;
        VMS_PACK_ROW(&table, outline->points.items[i].index, value[VMS_CURVE_HEAP], value[VMS_CURVE_EXTRA],
                     value[VMS_CURVE_STACKS], value[VMS_CURVE_TOTAL], value[VMS_CURVE_FOOTPRINT],
                     outline->points.items[i].margin);
        json_array_append_new(positions, json_real(vms_timeline_position(timeline, i)));
    }
    vms_pack_add(pack, &table, manifest, "points");
    json_object_set_new(manifest, "positions", positions);
    vms_json_text(manifest, "clock", units[timeline->clock]);
    vms_json_number(manifest, "chosen", outline->chosen);
    vms_json_number(manifest, "recorded_peak", index_or_unknown(timeline->peaks.recorded));
    vms_json_number(manifest, "highest_total", index_or_unknown(timeline->highest[VMS_CURVE_TOTAL]));
}

void vms_report_outline_deinit(struct vms_report_outline *outline)
{
    vms_timeline_deinit(&outline->timeline);
    vms_vec_deinit(&outline->points);
}
