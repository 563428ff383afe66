#include "viewer/commands/budget.h"
#include "viewer/commands/commands.h"
#include "viewer/model/figures.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/output/table.h"

static const char *agent_of(const struct vms_series *series)
{
    return series->remote ? series->remote->name : NULL;
}

static bool print_json(struct vms_series *series, struct vms_error *err)
{
    struct vms_series_peaks peaks;
    if (!vms_series_find_peaks(series, &peaks, err))
        return false;
    for (size_t i = series->first; i < series->end; i++) {
        const Vms__Summary *summary = vms_series_summary(series, i, err);
        if (!summary)
            return false;
        VMS_AUTO_FREE char *ref = vms_series_ref(series, i);
        json_t *row = vms_overview_json(summary, (struct vms_whereabouts){ref, agent_of(series)});
        vms_json_number(row, "index", i);
        vms_json_number(row, "total", vms_summary_total(summary));
        vms_json_flag(row, "recorded_peak", i == peaks.recorded);
        vms_json_flag(row, "highest_total", i == peaks.highest_total);
        vms_json_print(row);
    }
    return true;
}

/* The bars show the heap where there is one, else the footprint. */
static uint64_t charted(const Vms__Summary *summary, const struct vms_series_peaks *peaks)
{
    return peaks->highest_total != SIZE_MAX ? vms_summary_total(summary) : summary->footprint;
}

static bool print_points(struct vms_series *series, struct vms_error *err)
{
    static const struct vms_column columns[] = {
        {"INDEX", VMS_RIGHT, 0},     {"ID", VMS_RIGHT, 2},   {"TAKEN", VMS_LEFT, 0},
        {"FOOTPRINT", VMS_RIGHT, 0}, {"HEAP", VMS_RIGHT, 0}, {"BLOCKS", VMS_RIGHT, 1},
        {"", VMS_LEFT, 0},           {"", VMS_LEFT, 3},      {0},
    };
    struct vms_series_peaks peaks;
    if (!vms_series_find_peaks(series, &peaks, err))
        return false;
    size_t highest = peaks.highest_total != SIZE_MAX ? peaks.highest_total : peaks.highest_footprint;
    const Vms__Summary *tallest = vms_series_summary(series, highest == SIZE_MAX ? 0 : highest, err);
    if (!tallest)
        return false;
    VMS_SCOPED(vms_table_deinit) struct vms_table table;
    vms_table_init(&table, columns);
    vms_print_line(VMS_BOLD, "%s is a series of %zu snapshots", series->word, series->points.count);
    for (size_t i = 0; i < series->points.count; i++) {
        const Vms__Summary *summary = vms_series_summary(series, i, err);
        if (!summary)
            return false;
        VMS_AUTO_FREE char *index = vms_format("@%zu", i);
        vms_table_text(&table, VMS_PLAIN, index);
        vms_table_text(&table, VMS_PLAIN, series->remote ? vms_id_label(summary->header->id).text : "");
        vms_table_time(&table, summary->header->time_ns);
        vms_table_size(&table, summary->footprint);
        vms_table_size(&table, summary->heap->bytes);
        vms_table_count(&table, summary->heap->blocks);
        vms_table_text(&table, VMS_YELLOW, i == peaks.recorded ? "peak" : i == highest ? "highest" : "");
        vms_table_bar(&table, VMS_ORANGE, charted(summary, &peaks), charted(tallest, &peaks));
    }
    vms_table_finish(&table);
    putchar('\n');
    return true;
}

static bool print_text(struct vms_client *client, struct vms_series *series, struct vms_error *err)
{
    size_t chosen = vms_series_chosen(series);
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    if (!vms_read_model(series, chosen, NULL, &model, err) ||
        (series->end - series->first > 1 && !print_points(series, err)))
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
    .details = "A series is listed first, and its newest snapshot explained.\n"
               "A budget holds for every snapshot shown; an unknown figure fails with status 1.",
    .examples = "vmclient show before\n"
                "vmclient show nightly@peak\n"
                "vmclient show tests.vmsnap --fail-over 200MiB --metric peak",
    .options = (const struct vms_option[]){VMS_BUDGET_OPTIONS, VMS_PROCESS_OPTION, VMS_ALLOC_FN_OPTION, {0}},
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
