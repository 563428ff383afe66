#include "viewer/print/leaks.h"
#include "viewer/analysis/heap/grouping_choice.h"
#include "viewer/commands/commands.h"
#include "viewer/commands/explain/budget.h"
#include "viewer/commands/explain/groups.h"
#include "viewer/output/labels.h"
#include "viewer/print/footprint.h"
#include "viewer/print/missing.h"

static const struct {
    Vms__LeakState state;
    const char *heading;
} sections[] = {
    {VMS__LEAK_STATE__LOST, "Lost: nothing points to these"},
    {VMS__LEAK_STATE__INDIRECTLY_LOST, "Indirectly lost: only lost blocks point to these"},
    {VMS__LEAK_STATE__REACHABLE, "Reachable"},
};

struct view {
    struct vms_client *client;
    struct vms_series series;
    struct vms_model model;
    struct vms_group_limits limits;
    enum vms_group_by by;
};

static void view_deinit(struct view *view)
{
    vms_model_deinit(&view->model);
    vms_series_deinit(&view->series);
}

static bool print_section(struct view *view, Vms__LeakState state, const char *heading, struct vms_error *err)
{
    bool json = view->client->json;
    enum vms_group_by by =
        json || vms_args_has(view->client->args, "by") ? view->by : vms_grouping_for_leaks(&view->model, state);
    VMS_SCOPED(vms_model_deinit) struct vms_model with_blocks = {0};
    VMS_SCOPED(vms_grouping_deinit) struct vms_grouping grouping;
    struct vms_block_visitor *visitor = vms_grouping_init(&grouping, by, &view->client->wrappers);
    grouping.leak = state;
    if (visitor && !vms_read_model(&view->series, vms_series_chosen(&view->series), visitor, &with_blocks, err))
        return false;
    vms_grouping_finish(&grouping, visitor ? &with_blocks : &view->model);
    if (json) {
        vms_print_groups_json(&grouping, view->limits.rows);
        return true;
    }
    vms_print_line(VMS_BOLD, "%s", heading);
    vms_print_groups(&grouping, view->limits);
    putchar('\n');
    return true;
}

static void note_doubts(const Vms__Summary *summary)
{
    for (size_t i = 0; i < summary->n_missing; i++) {
        const Vms__Missing *missing = summary->missing[i];
        if (vms_gap_effect(missing, summary->heap->source, VMS_METRIC_LOST) != VMS_GAP_HARMLESS)
            vms_print_note("%s", vms_or(missing->why, "the search was incomplete"));
    }
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    VMS_SCOPED(view_deinit) struct view view = {.client = &client};
    struct vms_budget budget;
    /* Up to three tables share the screen, so each is as short as one of stacks. */
    if (!vms_parse_group_by(args, VMS_BY_CLASS, &view.by, err) || !vms_budget_parse(args, &budget, err) ||
        !vms_parse_group_limits(&client, VMS_BY_STACK, &view.limits, err))
        return false;
    if (budget.metric != VMS_METRIC_HEAP)
        return vms_fail(err, VMS_ERR_USAGE, "leave out --metric", "the budget of leaks is for lost bytes of the heap");
    if (!vms_client_open_snap(&client, &view.series, err) ||
        !vms_read_model(&view.series, vms_series_chosen(&view.series), NULL, &view.model, err))
        return false;

    struct vms_leak_figures figures = vms_model_leaks(&view.model);
    if (!figures.searched)
        return vms_fail_missing(&view.series, &view.model, "leaks", VMS_SEARCH_HINT, err);
    if (figures.searched < view.model.processes.count)
        vms_print_note("this leaves out %zu of %zu processes, which were not searched; `show` says why",
                       view.model.processes.count - figures.searched, view.model.processes.count);
    for (size_t i = 0; i < VMS_COUNT(sections); i++) {
        Vms__LeakState state = sections[i].state;
        bool wanted = state != VMS__LEAK_STATE__REACHABLE || vms_args_has(args, "reachable");
        if (wanted && (figures.of[state].blocks || figures.of[state].bytes) &&
            !print_section(&view, state, sections[i].heading, err))
            return false;
    }
    if (!client.json) {
        vms_print_leak_fields(&view.model);
        vms_print_missing(view.model.summary->missing, view.model.summary->n_missing);
    } else {
        note_doubts(view.model.summary);
        VMS_AUTO_FREE char *coverage = vms_leak_coverage_note(&view.model);
        if (coverage)
            vms_print_note("%s", coverage);
    }
    budget.metric = VMS_METRIC_LOST;
    return vms_budget_check_point(&budget, (struct vms_budget_side){&view.series, &view.model}, &client.wrappers, err);
}

static const struct vms_option options[] = {
    {"by", "WHAT", "group by stack, function, image, thread, size or class", 0},
    {"reachable", NULL, "list the reachable blocks too", 0},
    {"fail-over", "SIZE", "exit with status 3 if more than SIZE is lost, directly or indirectly", 0},
    {"metric", "METRIC", "only heap applies here", 0},
    VMS_LIMIT_OPTION,
    VMS_DEPTH_OPTION,
    VMS_PROCESS_OPTION,
    VMS_ALLOC_FN_OPTION,
    {0},
};

const struct vms_command vms_client_leaks = {
    .name = "leaks",
    .arguments = "SNAP [--by WHAT] [--fail-over SIZE]",
    .summary = "List the blocks that nothing points to any more",
    .details = "SNAP comes from `take --find-leaks`, or is the saved output of Apple's leaks.",
    .examples = "vmclient take my-server --find-leaks --name now && vmclient leaks now\n"
                "vmclient leaks tests.vmsnap --fail-over 0\n"
                "vmclient leaks leaks.txt --by class",
    .options = options,
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
