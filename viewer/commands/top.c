#include <string.h>

#include "common/base/text.h"
#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/output/groups.h"
#include "viewer/output/labels.h"

enum { TABLE_ROWS = 20, TABLE_STACKS = 10, TERMINAL_DEPTH = 5 };

/* What a snapshot lacks if it cannot be grouped in each way. */
static const struct {
    const char *what, *hint;
} needs[] = {
    [VMS_BY_STACK] = {"stacks", VMS_RECORD_HINT},
    [VMS_BY_FUNCTION] = {"stacks", VMS_RECORD_HINT},
    [VMS_BY_IMAGE] = {"stacks", VMS_RECORD_HINT},
    [VMS_BY_THREAD] = {"threads", VMS_RECORD_HINT},
    [VMS_BY_SIZE] = {"blocks", "it holds only totals; `vmclient take` keeps every block"},
    [VMS_BY_CLASS] = {"classes", "its source does not know the types of blocks; try --by function or --by size"},
    [VMS_BY_PROCESS] = {"processes", ""},
};

static bool parse_grouping(const struct vms_args *args, enum vms_group_by *by, struct vms_error *err)
{
    const char *given = vms_or(vms_args_value(args, "by"), "stack");
    for (*by = VMS_BY_STACK; vms_group_by_name(*by); ++*by)
        if (!strcmp(given, vms_group_by_name(*by)))
            return true;
    return vms_fail(err, VMS_ERR_USAGE, "choose stack, function, image, thread, size, class or process",
                    "cannot group by \"%s\"", given);
}

static void print_table(const struct vms_grouping *grouping, const struct vms_model *model,
                        struct vms_group_limits limits)
{
    vms_print_groups(grouping, limits);
    if (model->summary->heap->bytes != VMS_UNKNOWN)
        vms_print_line(VMS_BOLD, "The heap holds %s in %s%s",
                       vms_estimate_label(grouping->bytes, model->summary->heap->variance).text,
                       model->summary->heap->sample_interval ? "~" : "",
                       vms_quantity_label(grouping->blocks, "block").text);
    if (grouping->mappings)
        vms_print_line(VMS_BOLD, "Outside it there is %s in %s", vms_size_label(grouping->mapped_bytes).text,
                       vms_quantity_label(grouping->mappings, "mapping").text);
    bool shows_frames = grouping->by == VMS_BY_STACK || grouping->by == VMS_BY_FUNCTION;
    for (size_t i = 0; i < model->summary->n_missing; i++)
        if (shows_frames || !vms_text_equal(model->summary->missing[i]->what, "symbols"))
            vms_print_missing(&model->summary->missing[i], 1);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    enum vms_group_by by;
    struct vms_group_limits limits = {.depth = vms_terminal()->width == VMS_ANY_WIDTH ? VMS_NO_LIMIT : TERMINAL_DEPTH,
                                      .remedy = "--limit 0 shows all"};
    if (!parse_grouping(args, &by, err) || !vms_client_bound(&client, "depth", &limits.depth, err) ||
        !vms_client_row_limit(&client, by == VMS_BY_STACK ? TABLE_STACKS : TABLE_ROWS, &limits.rows, err))
        return false;

    VMS_SCOPED(vms_series_deinit) struct vms_series series = {0};
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    VMS_SCOPED(vms_grouping_deinit) struct vms_grouping grouping;
    struct vms_block_visitor *visitor = vms_grouping_init(&grouping, by, &client.wrappers);
    if (!vms_client_open_snap(&client, &series, err) ||
        !vms_read_model(&series, vms_series_chosen(&series), visitor, &model, err) ||
        (by != VMS_BY_PROCESS && !vms_require_heap(&series, &model, err)))
        return false;
    vms_grouping_finish(&grouping, &model);
    if (grouping.groups.count && !vms_grouping_knows_any(&grouping) &&
        !(by == VMS_BY_CLASS && model.summary->heap->classes_sought))
        return vms_fail_missing(&series, &model, needs[by].what, needs[by].hint, err);
    if (client.json)
        vms_print_groups_json(&grouping, limits.rows);
    else
        print_table(&grouping, &model, limits);
    return true;
}

static const struct vms_option options[] = {
    {"by", "WHAT", "what a row is; see above", 0},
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
    .details = "A row is a stack (the default), function, image, thread, size, class or process.\n"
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
