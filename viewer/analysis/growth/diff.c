#include "viewer/analysis/growth/diff.h"

#include "common/base/units.h"

int64_t vms_difference(uint64_t before, uint64_t after)
{
    uint64_t distance = VMS_MIN(VMS_MAX(before, after) - VMS_MIN(before, after), (uint64_t)INT64_MAX);
    return after >= before ? (int64_t)distance : -(int64_t)distance;
}

enum vms_group_by vms_diff_best_grouping(const struct vms_model *before, const struct vms_model *after)
{
    static const enum vms_group_by choices[] = {VMS_BY_STACK, VMS_BY_CLASS, VMS_BY_REGION};
    for (size_t i = 0; i < VMS_COUNT(choices); i++)
        if (vms_ledger_suits(choices[i], before, NULL) && vms_ledger_suits(choices[i], after, NULL))
            return choices[i];
    /* A massif profile has stacks, if not in this snapshot. */
    bool is_profile = before->summary->header->elapsed_unit || after->summary->header->elapsed_unit;
    return is_profile ? VMS_BY_STACK : VMS_BY_PROCESS;
}

static int largest_growth_first(const void *left, const void *right)
{
    const struct vms_change *a = left, *b = right;
    int order = VMS_COMPARE(b->bytes, a->bytes);
    return order ? order : VMS_COMPARE(a->arrival, b->arrival);
}

static void compare(struct vms_diff *diff, const struct vms_account *account, struct vms_balance before)
{
    struct vms_balance after = account->balance;
    struct vms_diff_sum *sum = account->subject.mapping ? &diff->mappings : &diff->total;
    sum->before = vms_add(sum->before, before.bytes);
    sum->after = vms_add(sum->after, after.bytes);
    bool counted = before.blocks != VMS_UNKNOWN && after.blocks != VMS_UNKNOWN;
    struct vms_change change = {.subject = account->subject,
                                .before = before,
                                .after = after,
                                .bytes = vms_difference(before.bytes, after.bytes),
                                .blocks = counted ? vms_difference(before.blocks, after.blocks) : 0,
                                .variance = before.variance + after.variance,
                                .is_new = !before.bytes && (!counted || !before.blocks),
                                .is_released = !account->present,
                                .arrival = diff->changes.count};
    if (change.bytes || change.blocks)
        vms_vec_push(&diff->changes, change);
}

void vms_diff_init(struct vms_diff *diff, const struct vms_diff_request *request)
{
    const Vms__Summary *first = request->before.model->summary, *second = request->after.model->summary;
    *diff = (struct vms_diff){.ledger = {.by = request->by, .wrappers = request->wrappers},
                              .estimated = vms_ledger_sums_heap(request->by) &&
                                           (first->heap->sample_interval || second->heap->sample_interval)};
    struct vms_ledger *ledger = &diff->ledger;
    if (!vms_same_run(first, second) || (first->process->pid == VMS_UNKNOWN && !request->one_profile))
        vms_matching_compare_builds(&ledger->matching, request->before.model, request->after.model);

    vms_ledger_post(ledger, request->before.model, request->before.blocks);
    VMS_AUTO_VEC VMS_VEC(struct vms_balance) before = {0};
    VMS_EACH(account, &ledger->accounts) {
        vms_vec_push(&before, account->balance);
    }
    vms_ledger_post(ledger, request->after.model, request->after.blocks);
    for (size_t i = 0; i < ledger->accounts.count; i++)
        compare(diff, &ledger->accounts.items[i], i < before.count ? before.items[i] : (struct vms_balance){0});
    vms_vec_sort(&diff->changes, largest_growth_first);
}

void vms_diff_deinit(struct vms_diff *diff)
{
    vms_vec_deinit(&diff->changes);
    vms_ledger_deinit(&diff->ledger);
}
