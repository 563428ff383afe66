#include "viewer/analysis/growth/diff.h"

#include "common/base/units.h"

int64_t vms_difference(uint64_t before, uint64_t after)
{
    uint64_t distance = VMS_MIN(VMS_MAX(before, after) - VMS_MIN(before, after), (uint64_t)INT64_MAX);
    return after >= before ? (int64_t)distance : -(int64_t)distance;
}

static bool both_suit(enum vms_group_by by, const struct vms_model *before, const struct vms_model *after)
{
    return vms_tally_suits(by, before, NULL) && vms_tally_suits(by, after, NULL);
}

static enum vms_group_by best_grouping(const struct vms_model *before, const struct vms_model *after)
{
    static const enum vms_group_by choices[] = {VMS_BY_STACK, VMS_BY_CLASS, VMS_BY_REGION};
    for (size_t i = 0; i < VMS_COUNT(choices); i++)
        if (both_suit(choices[i], before, after))
            return choices[i];
    /* A massif profile has stacks, if not in this snapshot. */
    bool is_profile = before->summary->header->elapsed_unit || after->summary->header->elapsed_unit;
    return is_profile ? VMS_BY_STACK : VMS_BY_PROCESS;
}

enum vms_group_by vms_diff_choose_grouping(const enum vms_group_by *asked, const struct vms_model *before,
                                           const struct vms_model *after)
{
    enum vms_group_by by = asked ? *asked : best_grouping(before, after);
    bool lacks_heaps = by == VMS_BY_PROCESS && !both_suit(by, before, after);
    return lacks_heaps && both_suit(VMS_BY_FOOTPRINT, before, after) ? VMS_BY_FOOTPRINT : by;
}

static int largest_growth_first(const void *left, const void *right)
{
    const struct vms_change *a = left, *b = right;
    int order = VMS_COMPARE(b->bytes, a->bytes);
    return order ? order : VMS_COMPARE(a->arrival, b->arrival);
}

static void compare(struct vms_diff *diff, const struct vms_tally_entry *entry, struct vms_usage before)
{
    struct vms_usage after = entry->usage;
    struct vms_diff_sum *sum = entry->subject.mapping ? &diff->mappings : &diff->total;
    sum->before = vms_add(sum->before, before.bytes);
    sum->after = vms_add(sum->after, after.bytes);
    bool counted = before.blocks != VMS_UNKNOWN && after.blocks != VMS_UNKNOWN;
    struct vms_change change = {.subject = entry->subject,
                                .before = before,
                                .after = after,
                                .bytes = vms_difference(before.bytes, after.bytes),
                                .blocks = counted ? vms_difference(before.blocks, after.blocks) : 0,
                                .variance = before.variance + after.variance,
                                .is_new = !before.bytes && (!counted || !before.blocks),
                                .is_released = !entry->present,
                                .arrival = diff->changes.count};
    if (change.bytes || change.blocks)
        vms_vec_push(&diff->changes, change);
}

void vms_diff_init(struct vms_diff *diff, const struct vms_diff_request *request)
{
    const Vms__Summary *first = request->before.model->summary, *second = request->after.model->summary;
    *diff = (struct vms_diff){.tally = {.by = request->by, .wrappers = request->wrappers},
                              .estimated = vms_tally_sums_heap(request->by) &&
                                           (first->heap->sample_interval || second->heap->sample_interval)};
    struct vms_tally *tally = &diff->tally;
    if (!vms_same_run(first, second) || (first->process->pid == VMS_UNKNOWN && !request->one_profile))
        vms_matching_compare_builds(&tally->matching, request->before.model, request->after.model);

    vms_tally_update(tally, request->before.model, request->before.blocks);
    VMS_AUTO_VEC VMS_VEC(struct vms_usage) before = {0};
    VMS_EACH(entry, &tally->entries) {
        vms_vec_push(&before, entry->usage);
    }
    vms_tally_update(tally, request->after.model, request->after.blocks);
    for (size_t i = 0; i < tally->entries.count; i++)
        compare(diff, &tally->entries.items[i], i < before.count ? before.items[i] : (struct vms_usage){0});
    vms_vec_sort(&diff->changes, largest_growth_first);
}

void vms_diff_deinit(struct vms_diff *diff)
{
    vms_vec_deinit(&diff->changes);
    vms_tally_deinit(&diff->tally);
}

struct vms_minor_changes vms_diff_minor_changes(const struct vms_diff *diff, uint64_t most_rows)
{
    const struct vms_change *changes = diff->changes.items;
    struct vms_minor_changes minor = {.end = diff->changes.count};
    for (uint64_t shown = 0; shown < most_rows && minor.first < minor.end; shown++) {
        if (changes[minor.first].bytes >= -changes[minor.end - 1].bytes)
            minor.first++;
        else
            minor.end--;
    }
    for (size_t i = minor.first; i < minor.end; i++) {
        uint64_t *sum = changes[i].bytes > 0 ? &minor.rise : &minor.fall;
        *sum = vms_add(*sum, (uint64_t)llabs(changes[i].bytes));
    }
    return minor;
}
