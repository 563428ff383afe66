#include "viewer/tui/data/tab.h"

struct vms_tab *vms_tab_create(const char *snap)
{
    struct vms_tab *tab = vms_alloc(1, sizeof *tab);
    tab->snap = vms_strdup(snap);
    tab->base_point = VMS_NO_POINT;
    tab->pid = tab->regions.history_pid = tab->regions.chosen_address = VMS_UNKNOWN;
    tab->chart.window = tab->regions.time = tab->regions.space = (struct vms_window){0, 1};
    tab->regions.order = VMS_REGIONS_BY_RESIDENT;
    tab->calls.options.kind = VMS__BLOCK_KIND__CPU_SAMPLE;
    return tab;
}

static void release_calls(struct vms_tree_state *calls)
{
    vms_view_tree_drop(calls->tree);
    vms_tree_search_deinit(&calls->search);
    vms_vec_deinit(&calls->icicle);
    vms_vec_deinit(&calls->toggled);
    vms_vec_deinit(&calls->rows);
    vms_node_blocks_destroy(calls->blocks);
    vms_dump_destroy(calls->dump);
    free(calls->collapsed);
    free(calls->query);
}

void vms_tab_destroy(struct vms_tab *tab)
{
    vms_job_cancel(tab->job);
    vms_job_cancel(tab->series_loader);
    vms_job_cancel(tab->watch.job);
    release_calls(&tab->calls);
    vms_view_map_destroy(tab->space.map);
    vms_region_history_deinit(&tab->regions.history);
    vms_address_scale_deinit(&tab->regions.scale);
    vms_vec_deinit(&tab->regions.rows);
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
    tab->regions.rows.count = 0;
    tab->regions.rows_are_fresh = false;
}

void vms_tab_set_base(struct vms_tab *tab, size_t point, struct vms_loaded_snapshot *snapshot)
{
    vms_loaded_snapshot_drop(tab->base);
    tab->base = snapshot;
    tab->base_point = point;
}

/* The same path in the new tree; if it has only part of it, `whole` decides between that part and the root. */
static uint32_t carry(const struct vms_view_tree *from, const struct vms_view_tree *to, uint32_t node, bool whole)
{
    if (!from || from->merged.options.callees_first != to->merged.options.callees_first)
        return 0;
    uint32_t found = vms_tree_follow(&to->merged, &from->merged, node);
    return whole && to->merged.nodes.items[found].depth != from->merged.nodes.items[node].depth ? 0 : found;
}

void vms_tab_set_tree(struct vms_tab *tab, struct vms_view_tree *tree)
{
    struct vms_tree_state *calls = &tab->calls;
    calls->chosen = carry(calls->tree, tree, calls->chosen, false);
    calls->zoom = carry(calls->tree, tree, calls->zoom, false);
    size_t kept = 0;
    VMS_EACH(node, &calls->toggled) {
        calls->toggled.items[kept] = carry(calls->tree, tree, *node, true);
        kept += calls->toggled.items[kept] != 0;
    }
    calls->toggled.count = kept;
    vms_view_tree_drop(calls->tree);
    calls->tree = tree;
    calls->icicle.count = calls->rows.count = 0;
    vms_tab_search(tab, calls->query);
}

void vms_tab_search(struct vms_tab *tab, const char *query)
{
    struct vms_tree_state *calls = &tab->calls;
    char *copy = query && *query ? vms_strdup(query) : NULL;
    free(calls->query);
    calls->query = copy;
    calls->rows_are_fresh = false;
    if (calls->tree)
        vms_tree_search_run(&calls->search, &calls->tree->merged, copy ? copy : "");
}

bool vms_tab_close_details(struct vms_tab *tab)
{
    struct vms_tree_state *calls = &tab->calls;
    if (calls->wants_dump) {
        vms_dump_destroy(calls->dump);
        calls->dump = NULL;
        calls->wants_dump = false;
    } else if (calls->wants_blocks) {
        vms_node_blocks_destroy(calls->blocks);
        calls->blocks = NULL;
        calls->wants_blocks = false;
    } else {
        return false;
    }
    vms_job_cancel(tab->job);
    vms_tab_resume(tab);
    return true;
}
