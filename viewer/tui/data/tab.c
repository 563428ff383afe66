#include "viewer/tui/data/tab.h"

struct vms_tab *vms_tab_create(const char *snap, const struct vms_view *view)
{
    struct vms_tab *tab = vms_alloc(1, sizeof *tab);
    tab->snap = vms_strdup(snap);
    tab->base_point = VMS_NO_POINT;
    tab->pid = VMS_UNKNOWN;
    tab->view = view;
    return tab;
}

void vms_tab_destroy(struct vms_tab *tab)
{
    vms_job_cancel(tab->job);
    vms_job_cancel(tab->series_loader);
    vms_job_cancel(tab->watch.job);
    vms_view_states_deinit(&tab->states);
    vms_loaded_snapshot_drop(tab->snapshot);
    vms_loaded_snapshot_drop(tab->base);
    vms_series_handle_drop(tab->source);
    vms_timeline_deinit(&tab->timeline);
    vms_vec_deinit(&tab->points);
    free(tab->snap);
    free(tab);
}

void vms_tab_add_summary(struct vms_tab *tab, const Vms__Summary *summary)
{
    tab->points.items[tab->timeline.points.count].has_stacks = vms_summary_has_stacks(summary);
    vms_timeline_add(&tab->timeline, summary);
}

void vms_tab_add_point(struct vms_tab *tab, struct vms_place place, const Vms__Summary *summary)
{
    vms_vec_push(&tab->points, (struct vms_tab_point){.place = place});
    if (summary && tab->timeline.points.count + 1 == tab->points.count && !tab->source->links->settings.only_process)
        vms_tab_add_summary(tab, summary);
}

size_t vms_tab_next_with_stacks(const struct vms_tab *tab, size_t from, bool forwards)
{
    for (size_t at = from; (at = forwards ? at + 1 : at - 1) < tab->points.count;)
        if (tab->points.items[at].has_stacks)
            return at;
    return VMS_NO_POINT;
}

void vms_tab_fail(struct vms_tab *tab, const struct vms_error *err)
{
    tab->trouble = *err;
    tab->retry_at_ns = vms_is_lost_agent(err) ? vms_monotonic_ns() + VMS_RETRY_DELAY : 0;
    tab->next_frame_ns = 0;
}

void vms_tab_resume(struct vms_tab *tab)
{
    tab->trouble = (struct vms_error){0};
    tab->retry_at_ns = 0;
}

void vms_tab_go_to(struct vms_tab *tab, size_t point)
{
    if (point >= tab->points.count)
        return;
    tab->point = point;
    vms_tab_resume(tab);
}

void vms_tab_set_snapshot(struct vms_tab *tab, struct vms_loaded_snapshot *snapshot)
{
    vms_loaded_snapshot_drop(tab->snapshot);
    tab->snapshot = snapshot;
    tab->snapshot_version++;
}

void vms_tab_set_base(struct vms_tab *tab, size_t point, struct vms_loaded_snapshot *snapshot)
{
    vms_loaded_snapshot_drop(tab->base);
    tab->base = snapshot;
    tab->base_point = point;
}
