#include "viewer/commands/budget.h"

#include <string.h>

#include "viewer/model/figures.h"
#include "viewer/model/grouping.h"
#include "viewer/output/labels.h"
#include "viewer/output/subjects.h"

enum { OFFENDERS = 3, LONGEST_OFFENDER = 120 };

static const char *const metric_names[] = {"heap", "footprint", "peak"};

bool vms_budget_parse(const struct vms_args *args, struct vms_budget *budget, struct vms_error *err)
{
    *budget = (struct vms_budget){VMS_NO_LIMIT, VMS_METRIC_HEAP};
    const char *metric = vms_args_value(args, "metric");
    if (!vms_args_size(args, "fail-over", &budget->limit, err))
        return false;
    if (!metric)
        return true;
    if (budget->limit == VMS_NO_LIMIT)
        return vms_fail(err, VMS_ERR_USAGE, "add --fail-over SIZE", "--metric needs a budget");
    for (size_t i = 0; i < VMS_COUNT(metric_names); i++) {
        budget->metric = (enum vms_metric)i;
        if (!strcmp(metric, metric_names[i]))
            return true;
    }
    return vms_fail(err, VMS_ERR_USAGE, "choose heap, footprint or peak", "\"%s\" is not a metric", metric);
}

static uint64_t figure_of(const struct vms_model_process *process, enum vms_metric metric)
{
    if (metric == VMS_METRIC_FOOTPRINT)
        return process->info->footprint;
    if (!process->heap)
        return VMS_UNKNOWN;
    return metric == VMS_METRIC_PEAK ? process->heap->peak_bytes : process->heap->bytes;
}

/* The sum over the processes that know the figure. */
static uint64_t measure(const struct vms_model *model, enum vms_metric metric, bool *complete)
{
    uint64_t sum = 0;
    *complete = true;
    VMS_EACH(process, &model->processes) {
        uint64_t figure = figure_of(*process, metric);
        *complete &= figure != VMS_UNKNOWN;
        sum = vms_add_known(sum, figure);
    }
    return sum;
}

static void list_call_sites(const struct vms_model *model, struct vms_wrappers *wrappers, struct vms_buffer *out)
{
    VMS_SCOPED(vms_grouping_deinit) struct vms_grouping grouping;
    vms_grouping_init(&grouping, VMS_BY_FUNCTION, wrappers);
    vms_grouping_finish(&grouping, model);
    for (size_t i = 0; i < VMS_MIN(grouping.groups.count, OFFENDERS); i++) {
        const struct vms_group *group = &grouping.groups.items[i];
        if (group->known)
            vms_buffer_printf(out, "%s%s%.*s (%s)",
                              out->size ? ", " : "; largest call sites: ", group->mapping ? VMS_MAPPING_MARK : "",
                              LONGEST_OFFENDER, group->name, vms_size_label(group->bytes).text);
    }
}

static bool fail_over(const struct vms_budget *budget, struct vms_series *series, size_t index, uint64_t figure,
                      struct vms_wrappers *wrappers, struct vms_error *err)
{
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    if (!vms_read_model(series, index, NULL, &model, err))
        return false;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer sites = {0};
    list_call_sites(&model, wrappers, &sites);
    VMS_AUTO_FREE char *ref = vms_series_ref(series, index);
    vms_fail(err, VMS_ERR_OVER_BUDGET, "", "the %s of %s is %s, which is %s over the budget of %s%s",
             metric_names[budget->metric], ref, vms_size_label(figure).text,
             vms_size_label(figure - budget->limit).text, vms_size_label(budget->limit).text, vms_buffer_text(&sites));
    vms_hint(err, "`vmclient %s %s` shows where it went", sites.size ? "top" : "regions --largest", ref);
    return series->remote && vms_blame_agent(series->remote->name, err);
}

static void describe_unknown(const struct vms_budget *budget, const struct vms_series *series,
                             const struct vms_model *model, struct vms_error *err)
{
    bool is_footprint = budget->metric == VMS_METRIC_FOOTPRINT;
    const char *what = metric_names[budget->metric];
    if (!is_footprint && vms_model_find_missing(model, "heap"))
        what = "heap";
    vms_fail_missing(series, model, what, is_footprint ? "choose another --metric" : VMS_RECORD_HINT, err);
    vms_context(err, "the budget cannot be checked, as the %s%s is unknown", metric_names[budget->metric],
                model->processes.count > 1 ? " of some processes" : "");
}

bool vms_budget_check(const struct vms_budget *budget, struct vms_series *series, struct vms_wrappers *wrappers,
                      struct vms_error *err)
{
    if (budget->limit == VMS_NO_LIMIT)
        return true;
    struct vms_error unknown = {0};
    uint64_t highest = 0;
    size_t highest_index = 0, lost = 0;
    for (size_t i = series->first; i < series->end; i++) {
        VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
        if (!vms_read_model(series, i, NULL, &model, err)) {
            if (!vms_series_skip_lost(series, &lost, err))
                return false;
            continue;
        }
        bool complete;
        uint64_t figure = measure(&model, budget->metric, &complete);
        if (!complete)
            describe_unknown(budget, series, &model, &unknown);
        if (figure > highest) {
            highest = figure;
            highest_index = i;
        }
    }
    vms_series_note_lost(series, lost);
    if (highest > budget->limit)
        return fail_over(budget, series, highest_index, highest, wrappers, err);
    *err = unknown;
    return !unknown.code;
}

static bool measure_side(const struct vms_budget *budget, struct vms_budget_side side, uint64_t *figure,
                         struct vms_error *err)
{
    bool complete;
    *figure = measure(side.model, budget->metric, &complete);
    if (!complete)
        describe_unknown(budget, side.series, side.model, err);
    return complete;
}

static void list_rises(const struct vms_diff *diff, bool with_mappings, struct vms_buffer *out)
{
    size_t listed = 0;
    VMS_EACH(change, &diff->changes) {
        if (change->bytes <= 0 || listed == OFFENDERS)
            break;
        if (!change->subject.known || (change->subject.mapping && !with_mappings))
            continue;
        VMS_SCOPED(vms_buffer_deinit) struct vms_buffer name = {0};
        vms_subject_name(&change->subject, diff->ledger.wrappers, &name);
        vms_buffer_printf(out, "%s%.*s (%s)", listed++ ? ", " : "; largest rises: ", LONGEST_OFFENDER,
                          vms_buffer_text(&name), vms_change_label(change->bytes, change->variance).text);
    }
}

bool vms_budget_check_growth(const struct vms_budget *budget, struct vms_budget_side before,
                             struct vms_budget_side after, const struct vms_diff *diff, struct vms_error *err)
{
    uint64_t from, to;
    if (budget->limit == VMS_NO_LIMIT)
        return true;
    if (!measure_side(budget, before, &from, err) || !measure_side(budget, after, &to, err))
        return false;
    if (to <= from || to - from <= budget->limit)
        return true;
    bool is_footprint = budget->metric == VMS_METRIC_FOOTPRINT;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer rises = {0};
    list_rises(diff, is_footprint, &rises);
    static const char *const hints[] = {
        [VMS_METRIC_HEAP] = "the rows of `diff` show where; --depth 0 gives whole stacks",
        [VMS_METRIC_FOOTPRINT] = "--by region shows growth outside the heap too",
        [VMS_METRIC_PEAK] = "the rows compare the heaps as they were taken, which may be after their peaks",
    };
    return vms_fail(err, VMS_ERR_OVER_BUDGET, hints[budget->metric],
                    "the %s grew by %s%s, which is %s over the budget of %s%s", metric_names[budget->metric],
                    diff->estimated && !is_footprint ? "an estimated " : "", vms_size_label(to - from).text,
                    vms_size_label(to - from - budget->limit).text, vms_size_label(budget->limit).text,
                    vms_buffer_text(&rises));
}
