#include "viewer/analysis/calls/cpu_samples.h"

#include "viewer/model/call_site.h"

bool vms_is_below_threshold(uint64_t samples, uint64_t thread_samples, double threshold)
{
    return (double)samples * 100 < threshold * (double)thread_samples;
}

/* Numbers each node by the names on its path, as the graph merges them. The caller frees the array. */
static uint32_t *number_paths(const struct vms_model_process *process)
{
    VMS_SCOPED(vms_interner_deinit) struct vms_interner calls = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer call = {0};
    uint32_t *paths = vms_alloc(process->nodes.count, sizeof *paths);
    for (uint32_t node = 1; node < process->nodes.count; node++) {
        call.size = 0;
        vms_buffer_append(&call, &paths[vms_node_caller(process, node)], sizeof *paths);
        vms_frame_name(vms_node_frame(process, node), &call);
        paths[node] = vms_intern(&calls, call.data, call.size, NULL);
    }
    return paths;
}

static int most_samples_first(const void *left, const void *right)
{
    const struct vms_total *a = *(const struct vms_total *const *)left, *b = *(const struct vms_total *const *)right;
    return a->count != b->count ? VMS_COMPARE(b->count, a->count) : VMS_COMPARE(a, b);
}

uint64_t vms_rank_cpu_samples(const struct vms_model_process *process, double threshold, vms_sampled_stacks *out)
{
    VMS_AUTO_VEC vms_sampled_stacks totals = {0};
    VMS_SCOPED(vms_map_deinit) struct vms_map of_thread = {0};
    VMS_SCOPED(vms_map_deinit) struct vms_map of_path = {0};
    VMS_AUTO_FREE uint32_t *paths = number_paths(process);
    VMS_EACH(total, &process->totals) {
        if (total->kind != VMS__BLOCK_KIND__CPU_SAMPLE)
            continue;
        vms_vec_push(&totals, total);
        *vms_map_at(&of_thread, total->thread) += total->count;
        *vms_map_at(&of_path, (uint64_t)total->thread << 32 | paths[process->leaf_of_stack.items[total->stack]]) +=
            total->count;
    }
    vms_vec_sort(&totals, most_samples_first);
    uint64_t left_out = 0;
    VMS_EACH(item, &totals) {
        const struct vms_total *total = *item;
        uint64_t path = (uint64_t)total->thread << 32 | paths[process->leaf_of_stack.items[total->stack]];
        if (vms_is_below_threshold(vms_map_get(&of_path, path), vms_map_get(&of_thread, total->thread), threshold))
            left_out += total->count;
        else
            vms_vec_push(out, total);
    }
    return left_out;
}
