#include "viewer/commands/explain/budget.h"

#include <string.h>

#include "common/base/text.h"
#include "viewer/analysis/budget/contributors.h"
#include "viewer/model/figures.h"
#include "viewer/output/labels.h"
#include "viewer/print/subjects.h"

static const char *const metric_names[VMS_METRIC_COUNT] = {"heap", "footprint", "peak", "lost memory"};

enum { LONGEST_NAME = 120 };

/* What the wording of a verdict needs. */
struct check {
    const struct vms_series *series;
    struct vms_wrappers *wrappers;
    const struct vms_diff *diff; /* for growth, else NULL */
};

/* What a figure is of, and the words that messages and hints use for that. */
struct subject {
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
    return vms_format("%.100s (%s)", vms_or(process->info->name, "?"),
                      vms_pid_label(process->info->pid, process->info->role).text);
}

static struct subject subject_of(const struct vms_series *series, size_t index, const struct vms_model *scope)
{
    struct subject subject = {.ref = vms_series_ref(series, index)};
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

static void explain_doubt(const struct vms_verdict *verdict, const struct subject *subject, bool has_several,
                          struct vms_error *err)
{
    struct vms_doubt doubt = verdict->doubt;
    bool names_process = has_several && (!doubt.missing || !vms_text_equal(doubt.missing->what, "process"));
    VMS_AUTO_FREE char *process = describe_process(doubt.process);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    vms_buffer_printf(&text, "the %s of ", metric_names[verdict->budget.metric]);
    if (names_process)
        vms_buffer_printf(&text, "%s in ", process);
    vms_buffer_printf(&text, "%s %s", subject->ref,
                      doubt.is_unknown          ? "is unknown"
                      : verdict->may_be_smaller ? "may be smaller than shown"
                                                : "may be larger than shown");
    if (doubt.missing)
        vms_buffer_printf(&text, " (missing %s: %s)", vms_or(doubt.missing->what, "?"),
                          vms_or(doubt.missing->why, "no reason given"));
    vms_error_set(err, VMS_ERR_NOT_FOUND, "", "the budget cannot be checked, as %s", vms_buffer_text(&text));
    vms_error_set_hint(err, "%s%s", hint_for(doubt, verdict->budget.metric),
                       names_process ? "; or check only some processes, with --process NAME|PID" : "");
}

static void explain_margin(const struct vms_verdict *verdict, const struct subject *subject, struct vms_error *err)
{
    bool is_sampled = verdict->variance > 0;
    vms_error_set(err, VMS_ERR_NOT_FOUND,
                  is_sampled ? "record with a smaller --sample or without it, or raise the budget"
                             : "use `vmclient take` for exact figures, or raise the budget",
                  "the budget of %s cannot be checked, as the %s%s of %s is %s, and may be as much as %s",
                  vms_size_label(verdict->budget.limit).text, verdict->is_growth ? "growth of the " : "",
                  metric_names[verdict->budget.metric], subject->name, is_sampled ? "an estimate" : "rounded",
                  vms_size_label(verdict->most).text);
}

static const char *qualifier(const struct vms_verdict *verdict)
{
    const struct vms_measure *measure = &verdict->measure;
    if (verdict->variance > 0)
        return "an estimated ";
    if (!measure->too_low.process == !measure->too_high.process)
        return measure->too_low.process || measure->rounding ? "about " : "";
    return measure->too_low.process ? "at least " : "up to ";
}

/* Appends "; largest ...: name (size), ...", or nothing. */
static void name_contributors(const struct check *check, const struct vms_verdict *verdict, struct vms_buffer *out)
{
    VMS_SCOPED(vms_contributors_deinit) struct vms_contributors contributors;
    vms_contributors_init(&contributors, verdict, check->diff, check->wrappers);
    for (size_t i = 0; i < contributors.count; i++) {
        const struct vms_contributor *item = &contributors.items[i];
        VMS_SCOPED(vms_buffer_deinit) struct vms_buffer name = {0};
        vms_subject_name(&item->subject, check->wrappers, &name);
        if (verdict->is_growth)
            vms_buffer_printf(out, "%s%.*s (%s)", i ? ", " : "; largest rises: ", LONGEST_NAME, vms_buffer_text(&name),
                              vms_change_label((int64_t)item->bytes, item->variance).text);
        else
            vms_buffer_printf(out, "%s%s%.*s (%s)",
                              i ? ", " : "; largest call sites: ", item->subject.mapping ? VMS_MAPPING_MARK : "",
                              LONGEST_NAME, vms_buffer_text(&name),
                              vms_marked_label(vms_size_label(item->bytes), item->variance > 0).text);
    }
}

/* Appends what is known of the cause to `more`, and returns a hint that the caller frees. */
static char *advise(const struct check *check, const struct vms_verdict *verdict, const struct subject *subject,
                    struct vms_buffer *more)
{
    static const char *const growth_hints[VMS_METRIC_COUNT] = {
        [VMS_METRIC_HEAP] = "the rows of `diff` show where; --depth 0 gives whole stacks",
        [VMS_METRIC_FOOTPRINT] = "--by region shows growth outside the heap too",
        [VMS_METRIC_PEAK] = "the rows compare the heaps as they were taken, after their peaks; " VMS_PEAK_HINT,
    };
    enum vms_metric metric = verdict->budget.metric;
    if (metric == VMS_METRIC_LOST)
        return vms_format("`vmclient blocks %s%s --lost` lists the blocks", subject->ref, subject->option);
    if (!verdict->is_growth && metric == VMS_METRIC_PEAK && !vms_scope_is_at_peak(&verdict->scope)) {
        vms_buffer_printf(more, "; what held it is not known, as the heap was down to %s when the snapshot was taken",
                          vms_size_label(verdict->heap).text);
        return vms_strdup(VMS_PEAK_HINT);
    }
    name_contributors(check, verdict, more);
    if (verdict->is_growth)
        return vms_strdup(growth_hints[metric == VMS_METRIC_PEAK && more->size ? VMS_METRIC_HEAP : metric]);
    const char *command = more->size ? "top" : metric == VMS_METRIC_FOOTPRINT ? "show" : "top --by process";
    return vms_format("`vmclient %s %s%s` shows where it went", command, subject->ref, subject->option);
}

static char *state_figure(const struct vms_verdict *verdict, const struct subject *subject)
{
    const char *metric = metric_names[verdict->budget.metric];
    if (verdict->is_growth)
        return vms_format("the %s%s%s grew by", metric, subject->process ? " of " : "", vms_or(subject->process, ""));
    if (verdict->budget.metric == VMS_METRIC_LOST)
        return vms_format("%s has lost", subject->name);
    return vms_format("the %s of %s is", metric, subject->name);
}

static void explain_excess(const struct check *check, const struct vms_verdict *verdict, const struct subject *subject,
                           struct vms_error *err)
{
    uint64_t limit = verdict->budget.limit;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer more = {0};
    VMS_AUTO_FREE char *hint = advise(check, verdict, subject, &more), *claim = state_figure(verdict, subject);
    vms_error_set(err, VMS_ERR_OVER_BUDGET, hint, "%s %s%s, which is %s over the budget of %s%s", claim,
                  qualifier(verdict), vms_size_label(verdict->bytes).text, vms_size_label(verdict->bytes - limit).text,
                  vms_size_label(limit).text, vms_buffer_text(&more));
}

/* Fails unless the verdict, which is about that point of the check's series, is within its budget. */
static bool enforce(const struct check *check, size_t index, const struct vms_verdict *verdict, struct vms_error *err)
{
    const struct vms_series *series = check->series;
    if (verdict->outcome == VMS_WITHIN_BUDGET)
        return true;
    *err = (struct vms_error){0};
    if (verdict->outcome == VMS_NO_PROCESS)
        return vms_fail(err, VMS_ERR_NOT_FOUND, "take the snapshot again",
                        "the budget cannot be checked, as %s has no process", series->word);
    const struct vms_model *scope = verdict->is_about_baseline ? &verdict->baseline : &verdict->scope;
    VMS_SCOPED(subject_deinit) struct subject subject = subject_of(series, index, scope);
    if (verdict->outcome == VMS_FIGURE_IN_DOUBT)
        explain_doubt(verdict, &subject, scope->summary->process_count > 1, err);
    else if (verdict->outcome == VMS_MARGIN_TOO_WIDE)
        explain_margin(verdict, &subject, err);
    else
        explain_excess(check, verdict, &subject, err);
    /* The two sides of an excess in growth may come from different agents. */
    if (series->remote && !(verdict->is_growth && verdict->outcome == VMS_OVER_BUDGET))
        vms_blame_agent(series->remote->name, err);
    return false;
}

struct series_check {
    struct vms_model_consumer consumer;
    struct check check;
    struct vms_verdict worst;
    struct vms_error failure; /* for `worst`, worded while its model lasted */
};

static void check_next_point(struct vms_model_consumer *consumer, size_t index, const struct vms_model *model)
{
    struct series_check *all = (struct series_check *)consumer;
    struct vms_verdict verdict = vms_judge_figure(all->worst.budget, model);
    if (!vms_verdict_is_worse(&verdict, &all->worst))
        return;
    all->worst = verdict;
    enforce(&all->check, index, &verdict, &all->failure);
}

bool vms_budget_check(const struct vms_budget *budget, struct vms_series *series, struct vms_wrappers *wrappers,
                      struct vms_error *err)
{
    if (budget->limit == VMS_NO_LIMIT)
        return true;
    struct series_check all = {
        .consumer.add = check_next_point, .check = {series, wrappers, NULL}, .worst.budget = *budget};
    if (!vms_read_each_model(series, &all.consumer, err))
        return false;
    *err = all.failure;
    return !err->code;
}

bool vms_budget_check_point(const struct vms_budget *budget, struct vms_budget_side side, struct vms_wrappers *wrappers,
                            struct vms_error *err)
{
    if (budget->limit == VMS_NO_LIMIT)
        return true;
    struct vms_verdict verdict = vms_judge_figure(*budget, side.model);
    return enforce(&(struct check){side.series, wrappers, NULL}, vms_series_chosen(side.series), &verdict, err);
}

bool vms_budget_check_growth(const struct vms_budget *budget, struct vms_budget_side before,
                             struct vms_budget_side after, const struct vms_diff *diff, struct vms_error *err)
{
    if (budget->limit == VMS_NO_LIMIT)
        return true;
    struct vms_verdict verdict = vms_judge_growth(*budget, before.model, after.model);
    const struct vms_series *series = verdict.is_about_baseline ? before.series : after.series;
    return enforce(&(struct check){series, diff->tally.wrappers, diff}, vms_series_chosen(series), &verdict, err);
}
