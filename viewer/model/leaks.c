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
    }
    figures.lost_bytes =
        vms_add(figures.of[VMS__LEAK_STATE__LOST].bytes, figures.of[VMS__LEAK_STATE__INDIRECTLY_LOST].bytes);
    return figures;
}
