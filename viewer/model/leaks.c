#include "viewer/model/leaks.h"

#include "viewer/model/figures.h"

const char *vms_leak_state_name(Vms__LeakState state)
{
    static const char *const names[VMS_LEAK_STATES] = {
        [VMS__LEAK_STATE__REACHABLE] = "reachable",
        [VMS__LEAK_STATE__LOST] = "lost",
        [VMS__LEAK_STATE__INDIRECTLY_LOST] = "indirectly lost",
    };
    return (size_t)state < VMS_COUNT(names) ? names[state] : NULL;
}

/* The process's share of the memory in its live blocks. */
static uint64_t memory_in_blocks(const struct vms_model_process *process)
{
    if (!vms_process_has_heap(process))
        return 0;
    const Vms__Heap *heap = process->heap;
    const Vms__FootprintParts *parts = process->proportional ? heap->proportional_parts : heap->footprint_parts;
    return parts ? parts->heap : VMS_MIN(heap->bytes, vms_process_footprint_share(process));
}

static uint64_t all_memory(const struct vms_model_process *process)
{
    uint64_t footprint = vms_process_footprint_share(process);
    if (footprint != VMS_UNKNOWN)
        return footprint;
    return process->heap ? vms_add_known(memory_in_blocks(process), process->heap->mapping_bytes) : 0;
}

struct vms_leak_figures vms_model_leaks(const struct vms_model *model)
{
    struct vms_leak_figures figures = {0};
    VMS_EACH(process, &model->processes) {
        /* An empty heap has no marks, and needs none. */
        bool searched = vms_process_has_heap(*process) && !(*process)->heap->bytes && !(*process)->heap->blocks;
        VMS_EACH(total, &(*process)->totals) {
            if (total->kind != VMS__BLOCK_KIND__MALLOC || !vms_leak_state_name(total->leak))
                continue;
            searched = true;
            figures.of[total->leak].variance += total->variance;
            figures.of[total->leak].bytes = vms_add(figures.of[total->leak].bytes, total->bytes);
            figures.of[total->leak].blocks = vms_add(figures.of[total->leak].blocks, total->count);
        }
        figures.searched += searched;
        figures.covered_bytes = vms_add(figures.covered_bytes, searched ? memory_in_blocks(*process) : 0);
        figures.all_bytes = vms_add(figures.all_bytes, all_memory(*process));
    }
    figures.lost_bytes =
        vms_add(figures.of[VMS__LEAK_STATE__LOST].bytes, figures.of[VMS__LEAK_STATE__INDIRECTLY_LOST].bytes);
    figures.lost_variance =
        figures.of[VMS__LEAK_STATE__LOST].variance + figures.of[VMS__LEAK_STATE__INDIRECTLY_LOST].variance;
    return figures;
}

bool vms_leaks_cover_little(const struct vms_leak_figures *figures)
{
    return figures->searched && figures->covered_bytes < figures->all_bytes / 2;
}
