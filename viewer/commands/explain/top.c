#include "common/base/text.h"
#include "viewer/analysis/heap/grouping_choice.h"
#include "viewer/commands/commands.h"
#include "viewer/commands/explain/groups.h"
#include "viewer/output/labels.h"
#include "viewer/print/missing.h"
#include "viewer/print/sharing.h"

/* What a snapshot lacks if it cannot be grouped in each way. */
static const struct {
    const char *what, *hint;
} needs[] = {
    [VMS_BY_STACK] = {"stacks", NULL},
    [VMS_BY_FUNCTION] = {"stacks", NULL},
    [VMS_BY_IMAGE] = {"stacks", NULL},
    [VMS_BY_THREAD] = {"threads", NULL},
    [VMS_BY_SIZE] = {"blocks", "it holds only totals; `vmclient take` keeps every block"},
    [VMS_BY_CLASS] = {"classes", "its source does not know the types of blocks; try --by function or --by size"},
    [VMS_BY_PROCESS] = {"processes", ""},
};

static void print_table(const struct vms_grouping *grouping, const struct vms_model *model,
                        struct vms_group_limits limits)
{
    vms_print_groups(grouping, limits);
    bool is_counted = grouping->blocks != VMS_UNKNOWN;
    const char *in = model->summary->heap->sample_interval ? " in ~" : " in ";
    if (model->summary->heap->bytes != VMS_UNKNOWN)
        vms_print_line(VMS_BOLD, "The heap holds %s%s%s",
                       vms_estimate_label(grouping->bytes, model->summary->heap->variance).text, is_counted ? in : "",
                       is_counted ? vms_quantity_label(grouping->blocks, "block").text : "");
    if (grouping->mappings)
        vms_print_line(VMS_BOLD, "Outside it there is %s in %s", vms_size_label(grouping->mapped_bytes).text,
                       vms_quantity_label(grouping->mappings, "mapping").text);
    if (grouping->by == VMS_BY_PROCESS && model->processes.count > 1 && model->summary->footprint != VMS_UNKNOWN)
        vms_print_line(VMS_BOLD, "The footprint is %s%s", vms_footprint_label(model->summary).text,
                       vms_sum_remark(model->summary));
    vms_print_sharing(model);
    bool shows_frames = grouping->by == VMS_BY_STACK || grouping->by == VMS_BY_FUNCTION;
    for (size_t i = 0; i < model->summary->n_missing; i++)
        if (shows_frames || !vms_text_equal(model->summary->missing[i]->what, "symbols"))
            vms_print_missing(&model->summary->missing[i], 1);
}

struct ranking {
    struct vms_model model;
    struct vms_grouping grouping;
};

static void ranking_deinit(struct ranking *ranking)
{
    vms_grouping_deinit(&ranking->grouping);
    vms_model_deinit(&ranking->model);
}

/* Replaces what the ranking held. */
static bool rank(struct vms_client *client, struct vms_series *series, enum vms_group_by by, struct ranking *ranking,
                 struct vms_error *err)
{
    ranking_deinit(ranking);
    *ranking = (struct ranking){0};
    struct vms_block_visitor *visitor = vms_grouping_init(&ranking->grouping, by, &client->wrappers);
    if (!vms_read_model(series, vms_series_chosen(series), visitor, &ranking->model, err))
        return false;
    vms_grouping_finish(&ranking->grouping, &ranking->model);
    return true;
}

/* A table turns to what the snapshot has. A script that reads `frames` gets an error, which names the alternative. */
static bool fall_back(struct vms_client *client, struct vms_series *series, struct ranking *ranking,
                      struct vms_error *err)
{
    enum vms_group_by by = ranking->grouping.by;
    struct vms_error lack = {0};
    vms_fail_missing(series, &ranking->model, needs[by].what, needs[by].hint, &lack);
    if (!vms_grouping_has_fallback(&ranking->grouping, &ranking->model)) {
        *err = lack;
        return false;
    }
    while ((by = vms_grouping_fallback(&ranking->grouping, &ranking->model)) != ranking->grouping.by)
        if (!rank(client, series, by, ranking, err))
            return false;
    const char *other = vms_group_by_name(ranking->grouping.by);
    if (client->json || vms_args_has(client->args, "by")) {
        *err = lack;
        return vms_hint(err, "try --by %s; for stacks, %s", other, lack.hint);
    }
    if (ranking->grouping.by != VMS_BY_PROCESS)
        vms_print_note("ranking by %s, as the snapshot has no stacks", other);
    else
        vms_print_note("the snapshot has only the heap's total%s",
                       ranking->model.summary->region_source ? "; `regions --largest` ranks its regions" : "");
    return true;
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    enum vms_group_by by;
    struct vms_group_limits limits;
    if (!vms_parse_group_by(args, VMS_BY_PROCESS, &by, err) || !vms_parse_group_limits(&client, by, &limits, err))
        return false;

    VMS_SCOPED(vms_series_deinit) struct vms_series series = {0};
    VMS_SCOPED(ranking_deinit) struct ranking ranking = {0};
    const struct vms_grouping *grouping = &ranking.grouping;
    bool lists_mappings = vms_group_by_uses_stacks(by);
    if (!vms_client_open_snap(&client, &series, err) || !rank(&client, &series, by, &ranking, err) ||
        (by != VMS_BY_PROCESS &&
         !(lists_mappings ? vms_require_heap_or_mappings : vms_require_heap)(&series, &ranking.model, err)))
        return false;
    if (vms_grouping_is_blank(grouping, &ranking.model) &&
        !(fall_back(&client, &series, &ranking, err) && vms_parse_group_limits(&client, grouping->by, &limits, err)))
        return false;
    if (client.json)
        vms_print_groups_json(grouping, limits.rows);
    else
        print_table(grouping, &ranking.model, limits);
    return true;
}

static const struct vms_option options[] = {
    {"by", "WHAT", "how to group the rows; see above", 0},
    VMS_LIMIT_OPTION,
    VMS_DEPTH_OPTION,
    VMS_PROCESS_OPTION,
    VMS_ALLOC_FN_OPTION,
    {0},
};

const struct vms_command vms_client_top = {
    .name = "top",
    .arguments = "SNAP [--by WHAT] [--limit N]",
    .summary = "Rank what holds the heap: stacks, functions, threads and more",
    .details = "--by takes stack (the default), function, image, thread, size, class or process.\n"
               "Tables start a stack at its call site: the innermost frame that is not an\n"
               "allocator wrapper such as operator new or xmalloc.",
    .examples = "vmclient top before\n"
                "vmclient top app.vmsnap --by function --alloc-fn 'pool_*'\n"
                "vmclient top lab:42 --by size --json",
    .options = options,
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
