#include "viewer/analysis/budget/verdict.h"

#include "common/base/units.h"
#include "viewer/analysis/budget/scope_pairs.h"

bool vms_verdict_is_worse(const struct vms_verdict *verdict, const struct vms_verdict *other)
{
    static const int severity[] = {
        [VMS_FIGURE_IN_DOUBT] = 1, [VMS_MARGIN_TOO_WIDE] = 1, [VMS_NO_PROCESS] = 2, [VMS_OVER_BUDGET] = 3};
    if (verdict->outcome != VMS_OVER_BUDGET || other->outcome != VMS_OVER_BUDGET)
        return severity[verdict->outcome] > severity[other->outcome];
    /* A peak stays the same from one point to the next, and the fullest heap says most about it. */
    return verdict->bytes != other->bytes ? verdict->bytes > other->bytes : verdict->heap > other->heap;
}

static struct vms_verdict judge_scope(struct vms_budget budget, const struct vms_model *model, struct vms_scope scope)
{
    struct vms_verdict verdict = {.budget = budget, .scope = vms_model_part(model, scope)};
    struct vms_measure measure = verdict.measure = vms_measure(&verdict.scope, budget.metric);
    verdict.heap = vms_measure(&verdict.scope, VMS_METRIC_HEAP).bytes;
    verdict.bytes = measure.bytes;
    verdict.most = vms_add(measure.bytes, vms_measure_slack(measure.variance, measure.rounding));
    verdict.variance = measure.variance;
    verdict.doubt = measure.too_low;
    if (measure.bytes > budget.limit)
        verdict.outcome = VMS_OVER_BUDGET;
    else if (measure.too_low.process)
        verdict.outcome = VMS_FIGURE_IN_DOUBT;
    else if (verdict.most > budget.limit)
        verdict.outcome = VMS_MARGIN_TOO_WIDE;
    return verdict;
}

struct vms_verdict vms_judge_figure(struct vms_budget budget, const struct vms_model *model)
{
    size_t count = model->processes.count, step = model->summary->header->at_each_end ? 1 : count;
    struct vms_verdict worst = {.outcome = count ? VMS_WITHIN_BUDGET : VMS_NO_PROCESS, .budget = budget};
    for (size_t i = 0; i < count; i += step) {
        struct vms_verdict verdict = judge_scope(budget, model, (struct vms_scope){i, step});
        if (vms_verdict_is_worse(&verdict, &worst))
            worst = verdict;
    }
    return worst;
}

static void set_doubt(struct vms_verdict *verdict, struct vms_doubt doubt, bool is_about_baseline)
{
    verdict->outcome = VMS_FIGURE_IN_DOUBT;
    verdict->doubt = doubt;
    verdict->is_about_baseline = is_about_baseline;
}

static struct vms_verdict judge_pair(struct vms_budget budget, const struct vms_model *before,
                                     const struct vms_model *after, struct vms_scope_pair pair)
{
    struct vms_verdict verdict = {.budget = budget,
                                  .scope = vms_model_part(after, pair.after),
                                  .baseline = vms_model_part(before, pair.before),
                                  .is_growth = true};
    struct vms_measure from = vms_measure(&verdict.baseline, budget.metric);
    struct vms_measure to = verdict.measure = vms_measure(&verdict.scope, budget.metric);
    verdict.variance = from.variance + to.variance;
    uint64_t most = vms_add(to.bytes, vms_measure_slack(verdict.variance, vms_add(from.rounding, to.rounding)));
    uint64_t allowed = vms_add(from.bytes, budget.limit);
    if (from.too_low.process) {
        set_doubt(&verdict, from.too_low, true);
    } else if (to.bytes > allowed) {
        verdict.outcome = VMS_OVER_BUDGET;
        verdict.bytes = to.bytes - from.bytes;
    } else if (to.too_low.process) {
        set_doubt(&verdict, to.too_low, false);
    } else if (from.too_high.process && most > budget.limit) {
        set_doubt(&verdict, from.too_high, true);
        verdict.may_be_smaller = true;
    } else if (most > allowed) {
        verdict.outcome = VMS_MARGIN_TOO_WIDE;
        verdict.most = most - from.bytes;
    }
    return verdict;
}

struct vms_verdict vms_judge_growth(struct vms_budget budget, const struct vms_model *before,
                                    const struct vms_model *after)
{
    struct vms_verdict worst = {.budget = budget, .is_growth = true};
    if (!before->processes.count || !after->processes.count) {
        worst.outcome = VMS_NO_PROCESS;
        worst.is_about_baseline = after->processes.count != 0;
    }
    VMS_AUTO_VEC vms_scope_pairs pairs = {0};
    vms_pair_scopes(before, after, budget.metric, &pairs);
    VMS_EACH(pair, &pairs) {
        struct vms_verdict verdict = judge_pair(budget, before, after, *pair);
        if (vms_verdict_is_worse(&verdict, &worst))
            worst = verdict;
    }
    return worst;
}
