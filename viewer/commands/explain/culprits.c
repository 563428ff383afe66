#include "viewer/commands/explain/culprits.h"

#include "viewer/output/labels.h"
#include "viewer/print/subjects.h"

enum { MOST_NAMED = 3, LONGEST_NAME = 120 };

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

void vms_name_largest(const struct vms_model *scope, enum vms_metric metric, struct vms_wrappers *wrappers,
                      struct vms_buffer *out)
{
    struct shares causes = known_causes(NULL, scope, metric);
    VMS_SCOPED(vms_grouping_deinit) struct vms_grouping grouping;
    vms_grouping_init(&grouping, VMS_BY_FUNCTION, wrappers);
    vms_grouping_finish(&grouping, scope);
    size_t named = 0;
    VMS_EACH(group, &grouping.groups) {
        if (named < MOST_NAMED && group->known && (group->mapping ? causes.mappings : causes.heap))
            vms_buffer_printf(
                out, "%s%s%.*s (%s)", named++ ? ", " : "; largest call sites: ", group->mapping ? VMS_MAPPING_MARK : "",
                LONGEST_NAME, group->name, vms_marked_label(vms_size_label(group->bytes), group->variance > 0).text);
    }
}

void vms_name_rises(const struct vms_model *before, const struct vms_model *after, enum vms_metric metric,
                    const struct vms_diff *diff, struct vms_buffer *out)
{
    struct shares causes = known_causes(before, after, metric);
    bool is_direct = metric == VMS_METRIC_FOOTPRINT && diff->ledger.by == VMS_BY_REGION;
    size_t named = 0;
    VMS_EACH(change, &diff->changes) {
        if (change->bytes <= 0 || named == MOST_NAMED)
            break;
        if (!change->subject.known || !(is_direct || (change->subject.mapping ? causes.mappings : causes.heap)))
            continue;
        VMS_SCOPED(vms_buffer_deinit) struct vms_buffer name = {0};
        vms_subject_name(&change->subject, diff->ledger.wrappers, &name);
        vms_buffer_printf(out, "%s%.*s (%s)", named++ ? ", " : "; largest rises: ", LONGEST_NAME,
                          vms_buffer_text(&name), vms_change_label(change->bytes, change->variance).text);
    }
}
