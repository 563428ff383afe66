#include "viewer/analysis/budget/scope_pairs.h"

#include "common/base/text.h"

struct entry {
    struct vms_scope scope;
    const char *name;
    uint64_t bytes;
    bool is_paired;
};
typedef VMS_VEC(struct entry) entries;

static int largest_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = VMS_COMPARE(b->bytes, a->bytes);
    return order ? order : VMS_COMPARE(a->scope.first, b->scope.first);
}

/* A process whose figure is in doubt may be the largest. */
static entries rank(const struct vms_model *model, enum vms_metric metric)
{
    entries ranked = {0};
    for (size_t i = 0; i < model->processes.count; i++) {
        struct vms_scope scope = {i, 1};
        struct vms_model alone = vms_model_part(model, scope);
        struct vms_measure measure = vms_measure(&alone, metric);
        vms_vec_push(&ranked, (struct entry){scope, model->processes.items[i]->info->name,
                                             measure.too_low.process ? VMS_UNKNOWN : measure.bytes, false});
    }
    vms_vec_sort(&ranked, largest_first);
    return ranked;
}

static struct entry *find_unpaired(const entries *candidates, const struct entry *namesake)
{
    VMS_EACH(candidate, candidates) {
        if (!candidate->is_paired && (!namesake || vms_text_equal(candidate->name, namesake->name)))
            return candidate;
    }
    return NULL;
}

static void pair_up(const entries *before, const entries *after, bool by_name, vms_scope_pairs *pairs)
{
    VMS_EACH(later, after) {
        if (later->is_paired)
            continue;
        struct entry *earlier = find_unpaired(before, by_name ? later : NULL);
        if (!earlier && by_name)
            continue;
        later->is_paired = true;
        if (earlier)
            earlier->is_paired = true;
        vms_vec_push(pairs, (struct vms_scope_pair){earlier ? earlier->scope : (struct vms_scope){0}, later->scope});
    }
}

void vms_pair_scopes(const struct vms_model *before, const struct vms_model *after, enum vms_metric metric,
                     vms_scope_pairs *pairs)
{
    if (!before->summary->header->at_each_end && !after->summary->header->at_each_end) {
        vms_vec_push(pairs, (struct vms_scope_pair){{0, before->processes.count}, {0, after->processes.count}});
        return;
    }
    VMS_AUTO_VEC entries earlier = rank(before, metric);
    VMS_AUTO_VEC entries later = rank(after, metric);
    pair_up(&earlier, &later, true, pairs);
    pair_up(&earlier, &later, false, pairs);
}
