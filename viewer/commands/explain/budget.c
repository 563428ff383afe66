#include "viewer/commands/explain/budget.h"

#include <string.h>

#include "common/base/text.h"
#include "viewer/analysis/growth/scope_pairs.h"
#include "viewer/commands/explain/culprits.h"
#include "viewer/model/figures.h"
#include "viewer/output/labels.h"

static const char *const metric_names[VMS_METRIC_COUNT] = {"heap", "footprint", "peak", "lost memory"};

/* The worst of what has been checked so far. */
struct verdict {
    const struct vms_budget *budget;
    struct vms_wrappers *wrappers;
    struct vms_error over, unknown;
    uint64_t highest, heap_at_highest;
};

/* What a figure is of, and the words that messages and hints use for that. */
struct subject {
    const struct vms_series *series;
    const struct vms_model *scope;
    char *process; /* "name (pid 12)" if it is one of several; else NULL */
    char *name;    /* "name (pid 12) in SNAP", or "SNAP" */
    char *option;  /* " --process 12", or "" */
    char *ref;
};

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
    for (size_t i = 0; i <= VMS_METRIC_PEAK; i++) {
        budget->metric = (enum vms_metric)i;
        if (!strcmp(metric, metric_names[i]))
            return true;
    }
    return vms_fail(err, VMS_ERR_USAGE, "choose heap, footprint or peak", "\"%s\" is not a metric", metric);
}

static char *describe_process(const struct vms_model_process *process)
{
    return vms_format("%.100s (pid %s)", vms_or(process->info->name, "?"), vms_id_label(process->info->pid).text);
}

static struct subject subject_of(const struct vms_series *series, size_t index, const struct vms_model *scope)
{
    struct subject subject = {series, scope, .ref = vms_series_ref(series, index)};
    bool is_part = scope->processes.count == 1 && scope->summary->process_count > 1;
    if (is_part || (series->only_process && scope->processes.count == 1)) {
        subject.process = describe_process(scope->processes.items[0]);
        subject.name = vms_format("%s in %s", subject.process, subject.ref);
    } else {
        subject.name = vms_strdup(subject.ref);
    }
    if (is_part)
        subject.option = vms_format(" --process %s", vms_id_label(scope->processes.items[0]->info->pid).text);
    else
        subject.option =
            vms_format("%s%s", series->only_process ? " --process " : "", vms_or(series->only_process, ""));
    return subject;
}

static void subject_deinit(struct subject *subject)
{
    free(subject->process);
    free(subject->name);
    free(subject->option);
    free(subject->ref);
}

static void blame_agent(const struct subject *subject, struct vms_error *err)
{
    if (subject->series->remote)
        vms_blame_agent(subject->series->remote->name, err);
}

static const char *hint_for(struct vms_doubt doubt, enum vms_metric metric)
{
    if (doubt.missing && doubt.missing->hint)
        return doubt.missing->hint;
    if (metric == VMS_METRIC_LOST)
        return VMS_SEARCH_HINT;
    if (metric == VMS_METRIC_FOOTPRINT)
        return "choose another --metric";
    return vms_process_record_hint(doubt.process);
}

static void note_doubt(struct verdict *verdict, const struct subject *subject, struct vms_doubt doubt, bool is_too_high)
{
    struct vms_error *err = &verdict->unknown;
    if (err->code)
        return;
    bool has_several = subject->scope->summary->process_count > 1;
    bool is_its_own = !doubt.missing || !vms_text_equal(doubt.missing->what, "process");
    VMS_AUTO_FREE char *process = describe_process(doubt.process);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    vms_buffer_printf(&text, "the %s of ", metric_names[verdict->budget->metric]);
    if (has_several && is_its_own)
        vms_buffer_printf(&text, "%s in ", process);
    vms_buffer_printf(&text, "%s %s", subject->ref,
                      doubt.is_unknown ? "is unknown"
                      : is_too_high    ? "may be smaller than shown"
                                       : "may be larger than shown");
    if (doubt.missing)
        vms_buffer_printf(&text, " (missing %s: %s)", vms_or(doubt.missing->what, "?"),
                          vms_or(doubt.missing->why, "no reason given"));
    vms_error_set(err, VMS_ERR_NOT_FOUND, "", "the budget cannot be checked, as %s", vms_buffer_text(&text));
    vms_error_set_hint(err, "%s%s", hint_for(doubt, verdict->budget->metric),
                       has_several && is_its_own ? "; or check only some processes, with --process NAME|PID" : "");
    blame_agent(subject, err);
}

/* `what` is "the heap" or "the growth of the heap". */
static void note_margin(struct verdict *verdict, const struct subject *subject, const char *what, bool is_sampled,
                        uint64_t most)
{
    struct vms_error *err = &verdict->unknown;
    if (err->code)
        return;
    vms_error_set(err, VMS_ERR_NOT_FOUND,
                  is_sampled ? "record with a smaller --sample or without it, or raise the budget"
                             : "use `vmclient take` for exact figures, or raise the budget",
                  "the budget of %s cannot be checked, as %s %s of %s is %s, and may be as much as %s",
                  vms_size_label(verdict->budget->limit).text, what, metric_names[verdict->budget->metric],
                  subject->name, is_sampled ? "an estimate" : "rounded", vms_size_label(most).text);
    blame_agent(subject, err);
}

static const char *qualifier(struct vms_measure measure, double other_variance)
{
    if (measure.variance + other_variance > 0)
        return "an estimated ";
    if (!measure.too_low.process == !measure.too_high.process)
        return measure.too_low.process || measure.rounding ? "about " : "";
    return measure.too_low.process ? "at least " : "up to ";
}

static void explain_figure(const struct verdict *verdict, const struct subject *subject, struct vms_buffer *more,
                           struct vms_error *err)
{
    enum vms_metric metric = verdict->budget->metric;
    if (metric == VMS_METRIC_LOST) {
        vms_error_set_hint(err, "`vmclient blocks %s%s --lost` lists the blocks", subject->ref, subject->option);
    } else if (metric == VMS_METRIC_PEAK && !vms_scope_is_at_peak(subject->scope)) {
        vms_buffer_printf(more, "; what held it is not known, as the heap was down to %s when the snapshot was taken",
                          vms_size_label(vms_measure(subject->scope, VMS_METRIC_HEAP).bytes).text);
        vms_error_set_hint(err, VMS_PEAK_HINT);
    } else {
        vms_name_largest(subject->scope, metric, verdict->wrappers, more);
        const char *command = more->size ? "top" : metric == VMS_METRIC_FOOTPRINT ? "show" : "top --by process";
        vms_error_set_hint(err, "`vmclient %s %s%s` shows where it went", command, subject->ref, subject->option);
    }
}

static void note_over(struct verdict *verdict, const struct subject *subject, struct vms_measure measure)
{
    /* A peak stays the same from one point to the next, and the fullest heap says most about it. */
    uint64_t heap = vms_measure(subject->scope, VMS_METRIC_HEAP).bytes, limit = verdict->budget->limit;
    if (measure.bytes < verdict->highest || (measure.bytes == verdict->highest && heap <= verdict->heap_at_highest))
        return;
    verdict->highest = measure.bytes;
    verdict->heap_at_highest = heap;
    struct vms_error advice = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer more = {0};
    explain_figure(verdict, subject, &more, &advice);
    VMS_AUTO_FREE char *claim =
        verdict->budget->metric == VMS_METRIC_LOST
            ? vms_format("%s has lost", subject->name)
            : vms_format("the %s of %s is", metric_names[verdict->budget->metric], subject->name);
    vms_error_set(&verdict->over, VMS_ERR_OVER_BUDGET, advice.hint, "%s %s%s, which is %s over the budget of %s%s",
                  claim, qualifier(measure, 0), vms_size_label(measure.bytes).text,
                  vms_size_label(measure.bytes - limit).text, vms_size_label(limit).text, vms_buffer_text(&more));
    blame_agent(subject, &verdict->over);
}

/* A sum over nothing is no figure. */
static void require_processes(struct verdict *verdict, const struct vms_series *series, const struct vms_model *model)
{
    if (!model->processes.count)
        vms_error_set(&verdict->unknown, VMS_ERR_NOT_FOUND, "take the snapshot again",
                      "the budget cannot be checked, as %s has no process", series->word);
}

static void check_point(struct verdict *verdict, const struct vms_series *series, size_t index,
                        const struct vms_model *model)
{
    size_t count = model->processes.count, step = model->summary->header->at_each_end ? 1 : count;
    require_processes(verdict, series, model);
    for (size_t i = 0; i < count; i += step) {
        struct vms_model scope = vms_model_part(model, (struct vms_scope){i, step});
        VMS_SCOPED(subject_deinit) struct subject subject = subject_of(series, index, &scope);
        struct vms_measure measure = vms_measure(&scope, verdict->budget->metric);
        uint64_t most = vms_add(measure.bytes, vms_measure_slack(measure.variance, measure.rounding));
        if (measure.bytes > verdict->budget->limit)
            note_over(verdict, &subject, measure);
        else if (measure.too_low.process)
            note_doubt(verdict, &subject, measure.too_low, false);
        else if (most > verdict->budget->limit)
            note_margin(verdict, &subject, "the", measure.variance > 0, most);
    }
}

static bool conclude(const struct verdict *verdict, struct vms_error *err)
{
    *err = verdict->over.code ? verdict->over : verdict->unknown;
    return !err->code;
}

bool vms_budget_check(const struct vms_budget *budget, struct vms_series *series, struct vms_wrappers *wrappers,
                      struct vms_error *err)
{
    if (budget->limit == VMS_NO_LIMIT)
        return true;
    struct verdict verdict = {.budget = budget, .wrappers = wrappers};
    size_t lost = 0;
    for (size_t i = series->first; i < series->end; i++) {
        VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
        if (vms_read_model(series, i, NULL, &model, err))
            check_point(&verdict, series, i, &model);
        else if (!vms_series_skip_lost(series, &lost, err))
            return false;
    }
    vms_series_note_lost(series, lost);
    return conclude(&verdict, err);
}

bool vms_budget_check_point(const struct vms_budget *budget, struct vms_budget_side side, struct vms_wrappers *wrappers,
                            struct vms_error *err)
{
    struct verdict verdict = {.budget = budget, .wrappers = wrappers};
    if (budget->limit != VMS_NO_LIMIT)
        check_point(&verdict, side.series, vms_series_chosen(side.series), side.model);
    return conclude(&verdict, err);
}

static void note_growth_over(struct verdict *verdict, const struct subject *before, const struct subject *after,
                             const struct vms_diff *whole, uint64_t growth)
{
    static const char *const hints[VMS_METRIC_COUNT] = {
        [VMS_METRIC_HEAP] = "the rows of `diff` show where; --depth 0 gives whole stacks",
        [VMS_METRIC_FOOTPRINT] = "--by region shows growth outside the heap too",
        [VMS_METRIC_PEAK] = "the rows compare the heaps as they were taken, after their peaks; " VMS_PEAK_HINT,
    };
    enum vms_metric metric = verdict->budget->metric;
    uint64_t limit = verdict->budget->limit;
    verdict->highest = growth;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer rises = {0};
    if (after->scope->processes.count == after->scope->summary->process_count &&
        before->scope->processes.count == before->scope->summary->process_count) {
        vms_name_rises(before->scope, after->scope, metric, whole, &rises);
    } else {
        VMS_SCOPED(vms_diff_deinit) struct vms_diff own;
        vms_diff_init(&own,
                      &(struct vms_diff_request){
                          VMS_BY_FUNCTION, {before->scope, NULL}, {after->scope, NULL}, verdict->wrappers, false});
        vms_name_rises(before->scope, after->scope, metric, &own, &rises);
    }
    vms_error_set(&verdict->over, VMS_ERR_OVER_BUDGET,
                  hints[metric == VMS_METRIC_PEAK && rises.size ? VMS_METRIC_HEAP : metric],
                  "the %s%s%s grew by %s%s, which is %s over the budget of %s%s", metric_names[metric],
                  after->process ? " of " : "", vms_or(after->process, ""),
                  qualifier(vms_measure(after->scope, metric), vms_measure(before->scope, metric).variance),
                  vms_size_label(growth).text, vms_size_label(growth - limit).text, vms_size_label(limit).text,
                  vms_buffer_text(&rises));
}

static void check_growth(struct verdict *verdict, const struct subject *before, const struct subject *after,
                         const struct vms_diff *whole)
{
    struct vms_measure from = vms_measure(before->scope, verdict->budget->metric);
    struct vms_measure to = vms_measure(after->scope, verdict->budget->metric);
    double variance = from.variance + to.variance;
    uint64_t most = vms_add(to.bytes, vms_measure_slack(variance, vms_add(from.rounding, to.rounding)));
    uint64_t allowed = vms_add(from.bytes, verdict->budget->limit);
    if (from.too_low.process) {
        note_doubt(verdict, before, from.too_low, false);
    } else if (to.bytes > allowed) {
        if (to.bytes - from.bytes > verdict->highest)
            note_growth_over(verdict, before, after, whole, to.bytes - from.bytes);
    } else if (to.too_low.process) {
        note_doubt(verdict, after, to.too_low, false);
    } else if (from.too_high.process && most > verdict->budget->limit) {
        note_doubt(verdict, before, from.too_high, true);
    } else if (most > allowed) {
        note_margin(verdict, after, "the growth of the", variance > 0, most - from.bytes);
    }
}

bool vms_budget_check_growth(const struct vms_budget *budget, struct vms_budget_side before,
                             struct vms_budget_side after, const struct vms_diff *diff, struct vms_error *err)
{
    if (budget->limit == VMS_NO_LIMIT)
        return true;
    struct verdict verdict = {.budget = budget, .wrappers = diff->ledger.wrappers};
    require_processes(&verdict, before.series, before.model);
    require_processes(&verdict, after.series, after.model);
    VMS_AUTO_VEC vms_scope_pairs pairs = {0};
    vms_pair_scopes(before.model, after.model, budget->metric, &pairs);
    VMS_EACH(pair, &pairs) {
        struct vms_model first = vms_model_part(before.model, pair->before);
        struct vms_model second = vms_model_part(after.model, pair->after);
        VMS_SCOPED(subject_deinit)
        struct subject from = subject_of(before.series, vms_series_chosen(before.series), &first);
        VMS_SCOPED(subject_deinit)
        struct subject to = subject_of(after.series, vms_series_chosen(after.series), &second);
        check_growth(&verdict, &from, &to, diff);
    }
    return conclude(&verdict, err);
}
