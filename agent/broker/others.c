#include "agent/broker/others.h"

#include <inttypes.h>

enum { MOST_HELPERS_NAMED = 3 };

static const char *name_of(const Vms__Process *process)
{
    return process->name ? process->name : "?";
}

static int compare_footprints(const void *left, const void *right)
{
    const Vms__Process *a = *(Vms__Process *const *)left, *b = *(Vms__Process *const *)right;
    return VMS_COMPARE(b->footprint + 1, a->footprint + 1); /* unknown wraps to the end */
}

/* What the helpers would add to the footprint of the chosen, or VMS_UNKNOWN. */
static uint64_t footprint_added_by_helpers(const struct vms_selection *selection)
{
    uint64_t all = 0;
    VMS_EACH(process, &selection->chosen)
        all = vms_add(all, vms_platform_proportional_footprint((pid_t)(*process)->pid));
    uint64_t chosen = selection->chosen.count == 1 ? selection->chosen.items[0]->footprint : all;
    VMS_EACH(helper, &selection->helpers)
        all = vms_add(all, vms_platform_proportional_footprint((pid_t)(*helper)->pid));
    return vms_add(all, chosen) == VMS_UNKNOWN ? VMS_UNKNOWN : all - VMS_MIN(all, chosen);
}

void vms_mention_others(const struct vms_selection *selection, Vms__Task *task, struct vms_arena *arena)
{
    if (selection->withheld) {
        VMS_AUTO_FREE char *why = vms_format("the agent's configuration keeps %zu more out", selection->withheld);
        vms_task_add_note(task, arena, "process", why, "ask whoever runs that machine to change its vmagent.conf");
    }
    const vms_processes *helpers = &selection->helpers;
    if (!helpers->count)
        return;
    VMS_AUTO_VEC vms_processes largest = {0};
    uint64_t footprint = VMS_UNKNOWN;
    VMS_EACH(helper, helpers) {
        footprint = vms_add_known(footprint, (*helper)->footprint);
        vms_vec_push(&largest, *helper);
    }
    vms_vec_sort(&largest, compare_footprints);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer why = {0};
    uint64_t added = footprint_added_by_helpers(selection);
    vms_buffer_printf(&why, "%zu helper %s a further %s%s. Their own footprints:", largest.count,
                      largest.count == 1 ? "process has" : "processes have",
                      vms_size_label(VMS_MIN(added, footprint)).text, added == VMS_UNKNOWN ? " at most" : "");
    for (size_t i = 0; i < VMS_MIN(largest.count, MOST_HELPERS_NAMED); i++)
        vms_buffer_printf(&why, "%s %s[%" PRIu64 "] %s", i ? "," : "", name_of(largest.items[i]), largest.items[i]->pid,
                          vms_size_label(largest.items[i]->footprint).text);
    if (largest.count > MOST_HELPERS_NAMED)
        vms_buffer_printf(&why, " and %zu more", largest.count - MOST_HELPERS_NAMED);
    vms_task_add_note(task, arena, "helpers", vms_buffer_text(&why), "add --tree to take them too");
}
