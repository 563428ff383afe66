#include <string.h>

#include "common/base/text.h"
#include "viewer/commands/commands.h"
#include "viewer/commands/explain/groups.h"
#include "viewer/output/labels.h"
#include "viewer/print/missing.h"
#include "viewer/print/sharing.h"
#include "viewer/print/subjects.h"
#include "viewer/print/trends.h"

enum { TABLE_RUNS = 3 };

static bool check_ranked(struct vms_series *series, const struct vms_growth *growth, enum vms_group_by by,
                         struct vms_error *err)
{
    enum vms_growth_obstacle obstacle = vms_growth_obstacle(growth);
    if (obstacle == VMS_GROWTH_RANKED)
        return true;
    if (obstacle == VMS_GROWTH_UNSUITED) {
        VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
        return vms_read_model(series, growth->unsuited_point, NULL, &model, err) &&
               vms_fail_unsuited(series, &model, by, err);
    }
    if (obstacle == VMS_GROWTH_RESTARTED)
        return vms_fail(err, VMS_ERR_NOT_FOUND, "`vmclient diff` compares snapshots across a restart",
                        "each snapshot of %s is from another run of the program", series->word);
    return vms_fail(err, VMS_ERR_NOT_FOUND,
                    series->points.count > 1 ? "give the whole series, without an @"
                                             : "take one with `vmclient watch PROCESS --name NAME`, and give its name",
                    "growth needs a series, and this is one snapshot of %s", series->word);
}

static void note_run(const struct vms_growth_run *run, const char *given)
{
    if (!run->groupings.count)
        return;
    enum vms_group_by by = run->groupings.items[0];
    if (!given && by != VMS_BY_STACK)
        vms_print_note("ranking by %s%s, as the series has no stacks", vms_subject_noun(by),
                       run->groupings.count > 1 ? " and by region" : "");
    else if (by == VMS_BY_FOOTPRINT && vms_text_equal(given, "process"))
        vms_print_note("ranking footprints, as a heap is unknown");
    if (run->used_points < run->points)
        vms_print_note("%zu of %zu snapshots cannot be grouped by %s, and are left out", run->points - run->used_points,
                       run->points, vms_subject_noun(by));
}

static void print_caveats(const struct vms_growth_run *run, struct vms_wrappers *wrappers)
{
    VMS_SCOPED(vms_caveats_deinit) struct vms_caveats caveats = vms_caveats_of_run(run, wrappers);
    vms_print_sharing_of_change(run->first, run->last, run->groupings.items[0]);
    vms_print_caveats(&caveats);
}

/* The newest run comes first. */
static void print_runs(struct vms_client *client, const char *series, const struct vms_growth *growth,
                       struct vms_group_limits limits)
{
    size_t count = growth->runs.count;
    size_t shown = limits.rows == VMS_NO_LIMIT || client->json ? count : VMS_MIN(count, TABLE_RUNS);
    if (count > 1)
        vms_print_note("the program was restarted; each of its %zu runs is ranked alone, the newest first", count);
    for (size_t i = count; i-- > count - shown;) {
        const struct vms_growth_run *run = &growth->runs.items[i];
        const char *if_newest = i + 1 == count ? series : NULL;
        note_run(run, vms_args_value(client->args, "by"));
        if (client->json) {
            vms_print_run_json(run, if_newest, i, limits.rows);
            continue;
        }
        if (i + 1 < count)
            putchar('\n');
        vms_print_run(run, if_newest, &client->wrappers, limits);
    }
    if (shown < count)
        vms_print_line(VMS_DIM, "%s and %s (%s)", vms_glyph("…", "..."),
                       vms_quantity_label(count - shown, "older run").text, limits.hint);
    const struct vms_growth_run *newest = &growth->runs.items[count - 1];
    if (!client->json && newest->groupings.count)
        print_caveats(newest, &client->wrappers);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    enum vms_group_by by;
    struct vms_group_limits limits;
    VMS_SCOPED(vms_series_deinit) struct vms_series series = {0};
    if (!vms_parse_group_by(args, VMS_BY_FOOTPRINT, &by, err) || !vms_parse_group_limits(&client, by, &limits, err) ||
        !vms_client_open_snap(&client, &series, err))
        return false;
    VMS_SCOPED(vms_growth_deinit) struct vms_growth growth;
    struct vms_model_consumer *points =
        vms_growth_init(&growth, vms_args_has(args, "by") ? &by : NULL, &client.wrappers);
    if (!vms_read_each_model(&series, points, err))
        return false;
    vms_growth_finish(&growth);
    if (!check_ranked(&series, &growth, by, err))
        return false;
    bool needs_agent = series.remote && client.remotes.chosen && !strchr(series.word, ':');
    VMS_AUTO_FREE char *snap =
        needs_agent ? vms_format("%s:%s", series.remote->name, series.word) : vms_strdup(series.word);
    print_runs(&client, snap, &growth, limits);
    return true;
}

static const struct vms_option options[] = {
    {"by", "WHAT", "how to group the rows, as for diff", 0},
    VMS_LIMIT_OPTION,
    VMS_DEPTH_OPTION,
    VMS_PROCESS_OPTION,
    VMS_ALLOC_FN_OPTION,
    {0},
};

const struct vms_command vms_client_growth = {
    .name = "growth",
    .arguments = "SNAP [--by WHAT] [--limit N]",
    .summary = "Rank what grows steadily in a series, as leaks do",
    .details = "SNAP is a series of snapshots, such as a watch. Steady growth comes first, ahead\n"
               "of caches that filled and buffers that vary. It needs at least five snapshots,\n"
               "and more if many rows rise and fall. Each run of a restarted program is ranked\n"
               "separately. Without stacks, it ranks classes and region types.",
    .examples = "vmclient growth nightly\n"
                "vmclient growth nightly --by function --json\n"
                "vmclient growth massif.out.4242",
    .options = options,
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
