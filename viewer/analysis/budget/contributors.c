#include "viewer/analysis/budget/contributors.h"

#include "common/base/units.h"

/* The bytes of a figure that are in blocks and in raw mappings. */
struct shares {
    uint64_t heap, mappings;
};

bool vms_scope_is_at_peak(const struct vms_model *scope)
{
    return vms_is_at_peak(vms_measure(scope, VMS_METRIC_HEAP).bytes, vms_measure(scope, VMS_METRIC_PEAK).bytes);
}

/* Blocks and mappings may be untouched, so the footprint's own parts are the better guide. */
static struct shares footprint_shares(const struct vms_model *scope)
{
    struct shares sum = {0};
    VMS_EACH(process, &scope->processes) {
        const Vms__Heap *heap = (*process)->heap;
        if (!heap)
            continue;
        const Vms__FootprintParts *parts = heap->footprint_parts;
        sum.heap = vms_add_known(sum.heap, parts ? parts->heap : heap->bytes);
        sum.mappings = vms_add_known(sum.mappings, parts ? parts->mappings : heap->mapping_bytes);
    }
    return sum;
}

static uint64_t rise(uint64_t from, uint64_t to)
{
    return to > from ? to - from : 0;
}

/* Of the rise from `before`, which may be NULL. A share under a quarter is no cause, and counts as 0. */
static struct shares known_causes(const struct vms_model *before, const struct vms_model *after, enum vms_metric metric)
{
    uint64_t whole = rise(before ? vms_measure(before, metric).bytes : 0, vms_measure(after, metric).bytes);
    if (metric == VMS_METRIC_PEAK && !(vms_scope_is_at_peak(after) && (!before || vms_scope_is_at_peak(before))))
        return (struct shares){0};
    if (metric != VMS_METRIC_FOOTPRINT)
        return (struct shares){.heap = whole};
    struct shares from = before ? footprint_shares(before) : (struct shares){0}, to = footprint_shares(after);
    uint64_t heap = rise(from.heap, to.heap), mappings = rise(from.mappings, to.mappings);
    return (struct shares){heap < whole / 4 ? 0 : heap, mappings < whole / 4 ? 0 : mappings};
}

static void add(struct vms_contributors *contributors, struct vms_subject subject, uint64_t bytes, double variance)
{
    if (subject.known && contributors->count < VMS_MOST_CONTRIBUTORS)
        contributors->items[contributors->count++] = (struct vms_contributor){subject, bytes, variance};
}

static void find_largest(struct vms_contributors *contributors, const struct vms_verdict *verdict,
                         struct vms_wrappers *wrappers)
{
    struct shares causes = known_causes(NULL, &verdict->scope, verdict->budget.metric);
    vms_grouping_init(&contributors->functions, VMS_BY_FUNCTION, wrappers);
    vms_grouping_finish(&contributors->functions, &verdict->scope);
    VMS_EACH(group, &contributors->functions.groups) {
        struct vms_subject subject = {.by = VMS_BY_FUNCTION,
                                      .known = group->known,
                                      .mapping = group->mapping,
                                      .name = group->name,
                                      .number = group->number,
                                      .process = group->process,
                                      .leaf = group->leaf,
                                      .role = VMS_BY_FUNCTION == VMS_BY_PROCESS ? group->process->info->role : NULL};
        if (group->mapping ? causes.mappings : causes.heap)
            add(contributors, subject, group->bytes, group->variance);
    }
}

static void find_rises(struct vms_contributors *contributors, const struct vms_verdict *verdict,
                       const struct vms_diff *diff)
{
    struct shares causes = known_causes(&verdict->baseline, &verdict->scope, verdict->budget.metric);
    bool is_direct = verdict->budget.metric == VMS_METRIC_FOOTPRINT && diff->tally.by == VMS_BY_REGION;
    VMS_EACH(change, &diff->changes) {
        if (change->bytes > 0 && (is_direct || (change->subject.mapping ? causes.mappings : causes.heap)))
            add(contributors, change->subject, (uint64_t)change->bytes, change->variance);
    }
}

static bool is_whole(const struct vms_model *scope)
{
    return scope->processes.count == scope->summary->process_count;
}

void vms_contributors_init(struct vms_contributors *contributors, const struct vms_verdict *verdict,
                           const struct vms_diff *diff, struct vms_wrappers *wrappers)
{
    *contributors = (struct vms_contributors){0};
    if (!verdict->is_growth) {
        find_largest(contributors, verdict, wrappers);
    } else if (is_whole(&verdict->baseline) && is_whole(&verdict->scope)) {
        find_rises(contributors, verdict, diff);
    } else {
        struct vms_diff_request request = {
            VMS_BY_FUNCTION, {&verdict->baseline, NULL}, {&verdict->scope, NULL}, wrappers, false};
        vms_diff_init(&contributors->own_diff, &request);
        find_rises(contributors, verdict, &contributors->own_diff);
    }
}

void vms_contributors_deinit(struct vms_contributors *contributors)
{
    vms_grouping_deinit(&contributors->functions);
    vms_diff_deinit(&contributors->own_diff);
}
