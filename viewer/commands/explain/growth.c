#include "common/base/text.h"
#include "viewer/commands/commands.h"
#include "viewer/commands/explain/comparing.h"
#include "viewer/output/labels.h"
#include "viewer/print/sharing.h"
#include "viewer/print/subjects.h"
#include "viewer/print/trends.h"

enum { TABLE_RUNS = 3 };

/* `unsuited` is set if a point lacks what `by` needs. */
static bool read_points(struct vms_client *client, struct vms_series *series, enum vms_group_by by,
                        struct vms_growth *growth, struct vms_error *unsuited, struct vms_error *err)
{
    size_t lost = 0;
    for (size_t i = series->first; i < series->end; i++) {
        VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
        VMS_SCOPED(vms_grouping_deinit) struct vms_grouping grouping;
        struct vms_block_visitor *visitor = vms_grouping_init(&grouping, by, &client->wrappers);
        if (!vms_read_model(series, i, visitor, &model, err)) {
            if (!vms_series_skip_lost(series, &lost, err))
                return false;
            continue;
        }
        if (visitor)
            vms_grouping_finish(&grouping, &model);
        const struct vms_grouping *blocks = visitor ? &grouping : NULL;
        if (!vms_ledger_suits(by, &model, blocks))
            vms_fail_unsuited(series, &model, by, unsuited);
        vms_growth_add(growth, i, &model, blocks);
    }
    vms_growth_finish(growth);
    vms_series_note_lost(series, lost);
    return true;
}

static bool check_comparable(const struct vms_series *series, const struct vms_growth *growth,
                             const struct vms_error *unsuited, struct vms_error *err)
{
    size_t longest = 0;
    VMS_EACH(run, &growth->runs) {
        if (run->groupings.count)
            return true;
        longest = VMS_MAX(longest, run->points);
    }
    if (longest > 1 && unsuited->code) {
        *err = *unsuited;
        return false;
    }
    if (growth->runs.count > 1)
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

static void print_gaps(const struct vms_growth_run *run, struct vms_wrappers *wrappers)
{
    VMS_SCOPED(vms_nameless_deinit) struct vms_nameless nameless = {.wrappers = wrappers};
    VMS_EACH(row, &run->rows) {
        vms_nameless_add(&nameless, row->subject.process, row->subject.leaf, (uint64_t)VMS_MAX(row->bytes, 0));
    }
    vms_print_sharing_of_change(run->first, run->last, run->groupings.items[0]);
    vms_print_gaps(run->first, run->last, run->groupings.items[0], &nameless);
}

/* The newest run comes first. */
static void print_runs(struct vms_client *client, const struct vms_growth *growth, struct vms_group_limits limits)
{
    size_t count = growth->runs.count;
    size_t shown = limits.rows == VMS_NO_LIMIT || client->json ? count : VMS_MIN(count, TABLE_RUNS);
    if (count > 1)
        vms_print_note("the program was restarted; each of its %zu runs is ranked alone, the newest first", count);
    for (size_t i = count; i-- > count - shown;) {
        const struct vms_growth_run *run = &growth->runs.items[i];
        note_run(run, vms_args_value(client->args, "by"));
        if (client->json) {
            vms_print_run_json(run, i, limits.rows);
            continue;
        }
        if (i + 1 < count)
            putchar('\n');
        vms_print_run(run, &client->wrappers, limits);
    }
    if (shown < count)
        vms_print_line(VMS_DIM, "%s and %s (%s)", vms_glyph("…", "..."),
                       vms_quantity_label(count - shown, "older run").text, limits.remedy);
    const struct vms_growth_run *newest = &growth->runs.items[count - 1];
    if (!client->json && newest->groupings.count)
        print_gaps(newest, &client->wrappers);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    enum vms_group_by by = VMS_BY_STACK;
    struct vms_group_limits limits;
    VMS_SCOPED(vms_series_deinit) struct vms_series series = {0};
    if (!vms_parse_comparison(args, &by, err) || !vms_comparison_limits(&client, by, &limits, err) ||
        !vms_client_open_snap(&client, &series, err))
        return false;
    VMS_SCOPED(vms_growth_deinit) struct vms_growth growth;
    vms_growth_init(&growth, vms_args_has(args, "by") ? &by : NULL, &client.wrappers);
    struct vms_error unsuited = {0};
    if (!read_points(&client, &series, by, &growth, &unsuited, err) ||
        !check_comparable(&series, &growth, &unsuited, err))
        return false;
    print_runs(&client, &growth, limits);
    return true;
}

static const struct vms_option options[] = {
    {"by", "WHAT", "what a row is, as for diff", 0},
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
    .details = "Steady growth comes first, ahead of caches that filled and buffers that vary.\n"
               "It takes five snapshots, and more where many rows rise and fall.\n"
               "Each run of a restarted program is ranked alone.\n"
               "Without stacks, it ranks classes and region types.",
    .examples = "vmclient growth nightly\n"
                "vmclient growth nightly --by function --json\n"
                "vmclient growth massif.out.4242",
    .options = options,
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
