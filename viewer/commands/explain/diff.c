#include "common/base/text.h"
#include "viewer/commands/commands.h"
#include "viewer/commands/explain/budget.h"
#include "viewer/commands/explain/groups.h"
#include "viewer/model/figures.h"
#include "viewer/output/labels.h"
#include "viewer/print/changes.h"
#include "viewer/print/missing.h"
#include "viewer/print/sharing.h"
#include "viewer/print/subjects.h"

struct side {
    struct vms_series series;
    size_t index;
    struct vms_model model;
    struct vms_grouping grouping;
    struct vms_diff_side view;
    char *ref;
};

static void side_deinit(struct side *side)
{
    free(side->ref);
    vms_grouping_deinit(&side->grouping);
    vms_model_deinit(&side->model);
    vms_series_deinit(&side->series);
}

static bool read_side(struct vms_client *client, const char *snap, enum vms_group_by by, struct side *side,
                      struct vms_error *err)
{
    side->series.only_process = vms_args_value(client->args, "process");
    if (!vms_series_open(&side->series, &client->remotes, snap, err))
        return false;
    side->index = vms_series_chosen(&side->series);
    side->ref = vms_series_ref(&side->series, side->index);
    struct vms_block_visitor *visitor = vms_grouping_init(&side->grouping, by, &client->wrappers);
    if (!vms_read_model(&side->series, side->index, visitor, &side->model, err))
        return false;
    if (visitor)
        vms_grouping_finish(&side->grouping, &side->model);
    side->view = (struct vms_diff_side){&side->model, visitor ? &side->grouping : NULL};
    return true;
}

static bool has_stacks(struct vms_series *series, size_t index)
{
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    struct vms_error ignored = {0};
    return index < series->points.count && vms_read_model(series, index, NULL, &model, &ignored) &&
           model.summary->heap->bytes && vms_tally_suits(VMS_BY_STACK, &model, NULL);
}

/* Massif keeps a call tree for only some of its snapshots. */
static bool name_nearest_tree(struct side *side, struct vms_error *err)
{
    struct vms_series *series = &side->series;
    for (size_t distance = 1; distance < series->points.count; distance++) {
        size_t nearest = has_stacks(series, side->index - distance) ? side->index - distance : side->index + distance;
        if (nearest > side->index && !has_stacks(series, nearest))
            continue;
        VMS_AUTO_FREE char *ref = vms_series_ref(series, nearest);
        vms_fail(err, VMS_ERR_NOT_FOUND, "", "snapshot %s has no call tree; the nearest with one is %s", side->ref,
                 ref);
        return vms_hint(err, "compare with %s, or compare the totals alone with --by process", ref);
    }
    return false;
}

static bool have_only_mappings(const struct side *one, const struct side *other)
{
    return vms_model_has_only_mappings(&one->model) && vms_model_has_only_mappings(&other->model);
}

static bool check_side(struct side *side, const struct side *other, enum vms_group_by by, struct vms_error *err)
{
    bool wants_stacks = vms_group_by_uses_stacks(by);
    if (vms_tally_suits(by, &side->model, side->view.blocks))
        return !vms_tally_sums_heap(by) || (wants_stacks && have_only_mappings(side, other)) ||
               vms_require_heap(&side->series, &side->model, err);
    vms_fail_unsuited(&side->series, &side->model, by, err);
    return wants_stacks && side->model.summary->header->elapsed_unit && name_nearest_tree(side, err);
}

static void print_heading(const struct side *before, const struct side *after)
{
    uint64_t from = before->model.summary->header->time_ns, to = after->model.summary->header->time_ns;
    if (from == VMS_UNKNOWN || to == VMS_UNKNOWN || from == to)
        vms_print_line(VMS_BOLD, "From %s to %s", before->ref, after->ref);
    else
        vms_print_line(VMS_BOLD, "From %s to %s, %s %s", before->ref, after->ref,
                       vms_duration_label(VMS_MAX(from, to) - VMS_MIN(from, to)).text, to > from ? "later" : "earlier");
}

static void print_table(const struct vms_diff *diff, const struct side *before, const struct side *after,
                        struct vms_group_limits limits)
{
    const Vms__Summary *first = before->model.summary, *second = after->model.summary;
    print_heading(before, after);
    vms_print_changes(diff, limits);
    if (diff->tally.by == VMS_BY_REGION || (diff->tally.by != VMS_BY_FOOTPRINT && !have_only_mappings(before, after)))
        vms_print_change_of(diff->tally.by == VMS_BY_REGION ? "Regions" : "Heap", diff->total, diff->estimated);
    if (diff->mappings.before || diff->mappings.after)
        vms_print_change_of("Raw mappings", diff->mappings, false);
    vms_print_change_of("Footprint", (struct vms_diff_sum){first->footprint, second->footprint}, false);
    vms_print_sharing_of_change(first, second, diff->tally.by);
    if (diff->estimated)
        vms_print_line(VMS_YELLOW, "~ marks estimates from a sampled heap; a change within its margin may be chance.");
    if (diff->tally.matching.lost_detail)
        vms_print_line(VMS_DIM, "The builds may differ, so stacks are matched by function names, not by lines.");
    VMS_SCOPED(vms_caveats_deinit) struct vms_caveats caveats = vms_caveats_of_diff(diff, first, second);
    vms_print_caveats(&caveats);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    VMS_SCOPED(side_deinit) struct side before = {0};
    VMS_SCOPED(side_deinit) struct side after = {0};
    struct vms_budget budget;
    struct vms_group_limits limits;
    enum vms_group_by asked;
    if (!vms_parse_group_by(args, VMS_BY_FOOTPRINT, &asked, err) || !vms_budget_parse(args, &budget, err) ||
        !read_side(&client, args->words.items[0], asked, &before, err) ||
        !read_side(&client, args->words.items[1], asked, &after, err))
        return false;
    enum vms_group_by by =
        vms_diff_choose_grouping(vms_args_has(args, "by") ? &asked : NULL, &before.model, &after.model);
    if (asked == VMS_BY_PROCESS && by == VMS_BY_FOOTPRINT)
        vms_print_note("comparing footprints, as a heap is unknown");
    if (!vms_parse_group_limits(&client, by, &limits, err) || !check_side(&before, &after, by, err) ||
        !check_side(&after, &before, by, err))
        return false;
    if (by != VMS_BY_STACK && !vms_args_has(args, "by"))
        vms_print_note("comparing by %s, as the snapshots do not both have stacks", vms_subject_noun(by));

    VMS_SCOPED(vms_diff_deinit) struct vms_diff diff;
    vms_diff_init(&diff, &(struct vms_diff_request){by, before.view, after.view, &client.wrappers,
                                                    vms_text_equal(before.series.word, after.series.word)});
    if (client.json)
        vms_print_changes_json(&diff, limits.rows);
    else
        print_table(&diff, &before, &after, limits);
    return vms_budget_check_growth(&budget, (struct vms_budget_side){&before.series, &before.model},
                                   (struct vms_budget_side){&after.series, &after.model}, &diff, err);
}

static const struct vms_option options[] = {
    {"by", "WHAT", "how to group the rows; see above", 0},
    VMS_BUDGET_OPTIONS,
    VMS_LIMIT_OPTION,
    VMS_DEPTH_OPTION,
    VMS_PROCESS_OPTION,
    VMS_ALLOC_FN_OPTION,
    {0},
};

const struct vms_command vms_client_diff = {
    .name = "diff",
    .arguments = "BEFORE AFTER [--by WHAT] [--fail-over SIZE]",
    .summary = "Show what grew and what shrank between two snapshots",
    .details = "BEFORE and AFTER are snapshots, written like any SNAP. --by takes stack,\n"
               "function, image, thread, size, class, process, footprint or region. The default\n"
               "is the first of stack, class and region that both snapshots have. process\n"
               "compares the heap of each process, and footprint all of its memory.\n"
               "Stacks match across restarts, hosts and rebuilds. --fail-over applies to the net\n"
               "growth.",
    .examples = "vmclient diff before after\n"
                "vmclient diff nightly@0 nightly@-1 --by function\n"
                "vmclient diff main.vmsnap branch.vmsnap --fail-over 5MiB --metric peak",
    .options = options,
    .min_words = 2,
    .max_words = 2,
    .run = run,
};
