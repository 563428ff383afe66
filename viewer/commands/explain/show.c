#include <math.h>

#include "common/base/text.h"
#include "viewer/commands/commands.h"
#include "viewer/commands/explain/budget.h"
#include "viewer/model/figures.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/output/table.h"
#include "viewer/print/missing.h"
#include "viewer/print/sharing.h"
#include "viewer/trace/saved.h"

static const char *agent_of(const struct vms_series *series)
{
    return series->remote ? series->remote->name : NULL;
}

static bool elapsed_is_whole(const Vms__Header *header)
{
    return header->elapsed >= 0 && header->elapsed < 0x1p63 && header->elapsed == floor(header->elapsed);
}

static json_t *elapsed_json(const Vms__Header *header)
{
    if (!header->has_elapsed || !isfinite(header->elapsed))
        return json_null();
    return elapsed_is_whole(header) ? json_integer((json_int_t)header->elapsed) : json_real(header->elapsed);
}

static bool print_json(struct vms_series *series, struct vms_error *err)
{
    struct vms_series_peaks peaks;
    if (!vms_series_find_peaks(series, &peaks, err))
        return false;
    for (size_t i = series->first; i < series->end; i++) {
        const Vms__Summary *summary = vms_series_peek_summary(series, i, err);
        if (!summary)
            return false;
        VMS_AUTO_FREE char *ref = vms_series_ref(series, i);
        json_t *row = vms_overview_json(summary, (struct vms_whereabouts){ref, agent_of(series)});
        vms_json_number(row, "index", i);
        json_object_set_new(row, "elapsed", elapsed_json(summary->header));
        vms_json_text(row, "elapsed_unit", summary->header->elapsed_unit);
        vms_json_text(row, "description", summary->header->description);
        vms_json_number(row, "total", vms_summary_total(summary));
        vms_json_flag(row, "recorded_peak", i == peaks.recorded);
        vms_json_flag(row, "highest_total", i == peaks.highest_total);
        vms_json_print(row);
    }
    return true;
}

/* A profile such as massif's has a clock of its own, and neither a footprint nor blocks. */
static void add_profile_cells(struct vms_table *table, const Vms__Summary *summary)
{
    const Vms__Header *header = summary->header;
    VMS_AUTO_FREE char *number = elapsed_is_whole(header) ? vms_strdup(vms_count_label((uint64_t)header->elapsed).text)
                                                          : vms_format("%.3f", header->elapsed);
    VMS_AUTO_FREE char *time = vms_format("%s %s", number, vms_or(header->elapsed_unit, "?"));
    bool has_stacks = !vms_summary_lacks(summary, "stacks"), is_other_metric = vms_summary_lacks(summary, "live bytes");
    vms_table_text(table, VMS_PLAIN, time);
    vms_table_size(table, vms_summary_total(summary));
    vms_table_size(table, summary->heap->bytes);
    vms_table_size(table, summary->heap->extra_bytes);
    vms_table_size(table, summary->heap->stack_bytes);
    vms_table_text(table, VMS_PLAIN, is_other_metric ? header->description : has_stacks ? "yes" : "no");
}

static bool print_points(struct vms_series *series, struct vms_error *err)
{
    static const struct vms_column columns[] = {
        {"INDEX", VMS_RIGHT, 0},     {"ID", VMS_RIGHT, 2},   {"TAKEN", VMS_LEFT, 0},
        {"FOOTPRINT", VMS_RIGHT, 0}, {"HEAP", VMS_RIGHT, 0}, {"BLOCKS", VMS_RIGHT, 1},
        {"", VMS_LEFT, 0},           {"", VMS_LEFT, 3},      {0},
    };
    static const struct vms_column profile_columns[] = {
        {"INDEX", VMS_RIGHT, 0}, {"TIME", VMS_RIGHT, 0},
        {"TOTAL", VMS_RIGHT, 0}, {"HEAP", VMS_RIGHT, 0},
        {"EXTRA", VMS_RIGHT, 1}, {"STACKS", VMS_RIGHT, 2},
        {"TREE", VMS_LEFT, 0},   {"", VMS_LEFT, 0},
        {"", VMS_LEFT, 3},       {0},
    };
    struct vms_series_peaks peaks;
    if (!vms_series_find_peaks(series, &peaks, err))
        return false;
    size_t highest = vms_peaks_highest(&peaks);
    const Vms__Summary *tallest = vms_series_summary(series, highest == SIZE_MAX ? 0 : highest, err);
    if (!tallest)
        return false;
    VMS_SCOPED(vms_table_deinit) struct vms_table table;
    bool is_profile = tallest->header->has_elapsed;
    vms_table_init(&table, is_profile ? profile_columns : columns);
    vms_print_line(VMS_BOLD, "%s is a series of %zu snapshots", series->word, series->points.count);
    for (size_t i = 0; i < series->points.count; i++) {
        const Vms__Summary *summary = vms_series_peek_summary(series, i, err);
        if (!summary)
            return false;
        VMS_AUTO_FREE char *index = vms_format("@%zu", i);
        vms_table_text(&table, VMS_PLAIN, index);
        if (is_profile) {
            add_profile_cells(&table, summary);
        } else {
            vms_table_text(&table, VMS_PLAIN, series->remote ? vms_id_label(summary->header->id).text : "");
            vms_table_time(&table, summary->header->time_ns);
            vms_table_text(&table, VMS_PLAIN, vms_footprint_label(summary).text);
            vms_table_estimate(&table, summary->heap->bytes, summary->heap->variance);
            vms_table_figure(&table, summary->heap->blocks, vms_count_label, summary->heap->variance > 0);
        }
        vms_table_text(&table, VMS_YELLOW, i == peaks.recorded ? "peak" : i == highest ? "highest" : "");
        vms_table_bar(&table, VMS_ORANGE, vms_peaks_figure(&peaks, summary), vms_peaks_figure(&peaks, tallest));
    }
    vms_table_finish(&table);
    putchar('\n');
    return true;
}

/* Its steps have neither a heap nor a footprint, so a list of them would say nothing. */
static void print_trace(const struct vms_series *series, const Vms__Summary *last)
{
    const Vms__Header *header = last->header;
    vms_print_line(VMS_BOLD, "%s is a trace of the memory accesses of %s", series->word,
                   vms_or(last->process->name, "a program"));
    vms_print_field(VMS_DIM, "Accesses", "%s, in %s",
                    vms_count_label(elapsed_is_whole(header) ? (uint64_t)header->elapsed : VMS_UNKNOWN).text,
                    vms_quantity_label(series->points.count, "step").text);
    vms_print_missing(last->missing, last->n_missing);
    vms_print_field(VMS_DIM, "Play it", "vmclient tui %s", series->word);
    vms_print_field(VMS_DIM, "Share it", "vmclient report %s -o trace.html", series->word);
}

static bool print_text(struct vms_client *client, struct vms_series *series, struct vms_error *err)
{
    size_t chosen = vms_series_chosen(series);
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    if (!vms_read_model(series, chosen, NULL, &model, err))
        return false;
    bool is_several = series->end - series->first > 1;
    if (is_several && vms_series_is_trace(series)) {
        print_trace(series, model.summary);
        return true;
    }
    if (is_several && !print_points(series, err))
        return false;
    VMS_AUTO_FREE char *ref = vms_series_ref(series, chosen);
    vms_print_overview(&model, (struct vms_whereabouts){ref, agent_of(series)}, &client->wrappers);
    return true;
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    VMS_SCOPED(vms_series_deinit) struct vms_series series = {0};
    struct vms_budget budget;
    return vms_budget_parse(args, &budget, err) && vms_client_open_snap(&client, &series, err) &&
           (client.json ? print_json(&series, err) : print_text(&client, &series, err)) &&
           vms_budget_check(&budget, &series, &client.wrappers, err);
}

const struct vms_command vms_client_show = {
    .name = "show",
    .arguments = "SNAP [--fail-over SIZE [--metric heap|footprint|peak]]",
    .summary = "Say where the memory is, on one screen",
    .details = "For a series, it lists the snapshots and then explains the newest, or the peak\n"
               "of a massif file. --fail-over applies to every snapshot shown, and the exit\n"
               "status is 1 if the figure is unknown.",
    .examples = "vmclient show before\n"
                "vmclient show nightly@peak\n"
                "vmclient show tests.vmsnap --fail-over 200MiB --metric peak",
    .options = (const struct vms_option[]){VMS_BUDGET_OPTIONS, VMS_PROCESS_OPTION, VMS_ALLOC_FN_OPTION, {0}},
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
