#include "viewer/report/tab.h"

#include "viewer/analysis/growth/builds.h"
#include "viewer/import/massif/xtree.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/report/accesses.h"
#include "viewer/report/calls.h"
#include "viewer/report/html.h"
#include "viewer/report/outline.h"
#include "viewer/report/spaces.h"
#include "viewer/report/summary.h"
#include "viewer/trace/saved.h"

/* What a browser opens and redraws at once. Each is halved for as long as the tab is too large. */
enum {
    MOST_DETAILED_POINTS = 1000,
    MOST_ROWS = 3000000, /* regions and stacks, over all points */
    MOST_NODES = 200000,
    MOST_BLOCKS_OF_POINT = 400000,
    MOST_BLOCKS = 12000000,
    MOST_ACCESSES = 800000,
    MOST_HALVINGS = 8,
    MOST_UNPACKED_BYTES = 128 << 20,
};

static const char *const kind_names[] = {
    [VMS__BLOCK_KIND__MALLOC] = "heap",
    [VMS__BLOCK_KIND__MAPPING] = "mappings",
    [VMS__BLOCK_KIND__CPU_SAMPLE] = "samples",
};

struct attempt {
    struct vms_series *series;
    struct vms_wrappers *wrappers;
    const struct vms_report_outline *outline;
    unsigned halvings;

    json_t *manifest, *details;
    struct vms_pack pack;
    struct vms_report_calls calls[VMS_COUNT(kind_names)];
    struct vms_report_spaces spaces;
    struct vms_builds builds;
    size_t lost, merged_steps;
    bool merged_calls, skipped_blocks;
};

static void attempt_deinit(struct attempt *attempt)
{
    json_decref(attempt->manifest);
    vms_pack_deinit(&attempt->pack);
    for (size_t kind = 0; kind < VMS_COUNT(kind_names); kind++)
        vms_report_calls_deinit(&attempt->calls[kind]);
    vms_report_spaces_deinit(&attempt->spaces);
    vms_builds_deinit(&attempt->builds);
}

static size_t limit(const struct attempt *attempt, size_t most)
{
    return most >> attempt->halvings;
}

static void add_stacks_and_spaces(struct attempt *attempt, size_t point, struct vms_report_reading *reading,
                                  json_t *detail)
{
    const struct vms_model *model = &reading->model;
    json_t *amounts = vms_json_child(detail, "amounts");
    struct vms_report_stacks stacks[VMS_COUNT(kind_names)] = {0};
    for (size_t kind = 0; kind < VMS_COUNT(kind_names); kind++) {
        struct vms_tree_options options = {
            .kind = (Vms__BlockKind)kind, .by_line = true, .wrappers = attempt->wrappers};
        if (!vms_model_has_kind(model, options.kind))
            continue;
        vms_merged_tree_build(&stacks[kind].tree, model, NULL, &options);
        stacks[kind].of_node = vms_report_calls_add(&attempt->calls[kind], model, &stacks[kind].tree, &attempt->pack,
                                                    amounts, kind_names[kind]);
    }
    vms_report_spaces_add(&attempt->spaces, point, reading, stacks, limit(attempt, MOST_BLOCKS_OF_POINT),
                          &attempt->pack, detail);
    for (size_t kind = 0; kind < VMS_COUNT(kind_names); kind++) {
        vms_merged_tree_deinit(&stacks[kind].tree);
        free(stacks[kind].of_node);
    }
}

static bool add_point(struct attempt *attempt, size_t point, bool with_blocks, struct vms_error *err)
{
    VMS_SCOPED(vms_report_reading_deinit) struct vms_report_reading reading;
    struct vms_sink *sink = vms_report_reading_init(&reading);
    uint32_t parts = VMS_PART_BIT(VMS_PART_PAGES) | (with_blocks ? VMS_PART_BIT(VMS_PART_BLOCKS) : 0);
    if (!vms_series_read(attempt->series, attempt->outline->points.items[point].index, parts, sink, err))
        return vms_series_skip_lost(attempt->series, &attempt->lost, err);

    json_t *detail = vms_report_summary(&reading.model);
    json_array_append_new(attempt->details, detail);
    vms_json_number(detail, "point", point);
    vms_builds_add(&attempt->builds, &reading.model);
    vms_json_number(detail, "build", attempt->builds.changes);
    add_stacks_and_spaces(attempt, point, &reading, detail);
    attempt->skipped_blocks |= !with_blocks;
    return true;
}

static bool add_points(struct attempt *attempt, struct vms_error *err)
{
    const struct vms_report_outline *outline = attempt->outline;
    size_t wanted = VMS_MIN(limit(attempt, MOST_DETAILED_POINTS), limit(attempt, MOST_ROWS) / (outline->rows + 1));
    size_t blocks = VMS_MIN(outline->blocks / outline->points.count + 1, limit(attempt, MOST_BLOCKS_OF_POINT));
    VMS_AUTO_FREE bool *detailed = vms_report_outline_choose(outline, wanted, NULL);
    VMS_AUTO_FREE bool *with_blocks =
        vms_report_outline_choose(outline, limit(attempt, MOST_BLOCKS) / blocks, detailed);
    for (size_t point = 0; point < outline->points.count; point++)
        if (detailed[point] && !add_point(attempt, point, with_blocks[point], err))
            return false;
    return json_array_size(attempt->details) ||
           vms_fail(err, VMS_ERR_SNAPSHOT_NOT_FOUND, "see `vmclient list`", "%s was deleted while it was being read",
                    attempt->series->word);
}

static void take_notes(const struct attempt *attempt, vms_report_notes *notes)
{
    size_t points = attempt->outline->points.count, detailed = json_array_size(attempt->details);
    const char *metric = vms_xtree_metric(attempt->series);
    if (metric)
        vms_vec_push(notes, vms_format("the figures are one metric of an xtree file, \"%s\"", metric));
    if (detailed < points)
        vms_vec_push(notes, vms_format("the timeline has all %s snapshots, and the other views %s of them",
                                       vms_count_label(points).text, vms_count_label(detailed).text));
    if (attempt->skipped_blocks && attempt->spaces.points_with_blocks)
        vms_vec_push(notes, vms_format("the map has the blocks of %s",
                                       vms_quantity_label(attempt->spaces.points_with_blocks, "snapshot").text));
    if (attempt->spaces.merged_blocks)
        vms_vec_push(notes, vms_format("on the map, neighbouring blocks are merged into at most %s groups",
                                       vms_count_label(limit(attempt, MOST_BLOCKS_OF_POINT)).text));
    if (attempt->merged_calls)
        vms_vec_push(notes, vms_format("a call tree keeps its %s largest nodes, and the rest are merged",
                                       vms_count_label(limit(attempt, MOST_NODES)).text));
    if (attempt->merged_steps)
        vms_vec_push(notes, vms_format("the trace is merged into %zu steps, each with the last access to each address",
                                       attempt->merged_steps));
}

static bool make_attempt(struct attempt *attempt, struct vms_report_tab *tab, struct vms_error *err)
{
    json_t *manifest = attempt->manifest = json_object();
    json_object_set_new(manifest, "details", attempt->details = json_array());
    if (!add_points(attempt, err))
        return false;
    if (vms_series_is_trace(attempt->series) && attempt->spaces.processes.count &&
        !vms_report_add_accesses(&attempt->spaces.processes.items[0].space, attempt->series,
                                 limit(attempt, MOST_ACCESSES), &attempt->pack, manifest, &attempt->merged_steps, err))
        return false;
    vms_json_text(manifest, "snap", attempt->series->word);
    vms_json_text(manifest, "metric", vms_xtree_metric(attempt->series));
    vms_report_outline_pack(attempt->outline, &attempt->pack, manifest);
    vms_report_spaces_pack(&attempt->spaces, &attempt->pack, manifest);
    json_t *calls = vms_json_child(manifest, "calls");
    for (size_t kind = 0; kind < VMS_COUNT(kind_names); kind++)
        if (attempt->calls[kind].stacks.count)
            attempt->merged_calls |= vms_report_calls_pack(&attempt->calls[kind], limit(attempt, MOST_NODES),
                                                           &attempt->pack, vms_json_child(calls, kind_names[kind]));
    take_notes(attempt, &tab->notes);
    vms_json_texts(manifest, "notes", tab->notes.items, tab->notes.count);
    vms_pack_finish(&attempt->pack, manifest);
    tab->snapshots = attempt->outline->points.count;
    return vms_report_embed(&attempt->pack, &tab->html, err);
}

bool vms_report_tab_build(struct vms_report_tab *tab, struct vms_series *series, struct vms_wrappers *wrappers,
                          uint64_t most_bytes, struct vms_error *err)
{
    VMS_SCOPED(vms_report_outline_deinit) struct vms_report_outline outline = {0};
    if (!vms_xtree_keep_one_metric(series, err) || !vms_report_outline_read(&outline, series, err))
        return false;
    for (unsigned halvings = 0; halvings <= MOST_HALVINGS; halvings++) {
        VMS_SCOPED(attempt_deinit)
        struct attempt attempt = {
            .series = series, .wrappers = wrappers, .outline = &outline, .halvings = halvings, .lost = outline.lost};
        vms_report_tab_deinit(tab);
        if (!make_attempt(&attempt, tab, err))
            return false;
        if (tab->html.size <= most_bytes && attempt.pack.bytes.size <= MOST_UNPACKED_BYTES) {
            vms_series_note_lost(series, attempt.lost);
            return true;
        }
    }
    return vms_fail(err, VMS_ERR_FAILED, "raise --max-size, or give fewer snapshots",
                    "%s needs %s even with the least detail, but has room for %s", series->word,
                    vms_size_label(tab->html.size).text, vms_size_label(most_bytes).text);
}

void vms_report_tab_deinit(struct vms_report_tab *tab)
{
    VMS_EACH(note, &tab->notes)
        free(*note);
    vms_vec_deinit(&tab->notes);
    vms_buffer_deinit(&tab->html);
}
