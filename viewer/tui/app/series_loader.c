/* Reads what a tab needs of every point: first the summaries, and for the view of regions their regions. It goes in
 * short slices, so that the views fill as it goes. */
#include "viewer/tui/app/app.h"

#define SLICE (100 * VMS_MILLISECOND)
enum { MOST_POINTS = 4096 };

struct series_loader {
    struct vms_job job;
    struct vms_tab *tab;
    struct vms_series_handle *source;
    bool of_regions;
    size_t first;
    VMS_VEC(struct vms_place) places;
    struct vms_arena arena;
    VMS_VEC(const Vms__Summary *) summaries;
    VMS_VEC(struct vms_model *) models; /* without a summary if the point is gone */
};

struct region_filter {
    struct vms_sink sink;
    struct vms_sink *out;
};

static bool put_if_about_regions(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_sink *out = ((struct region_filter *)sink)->out;
    Vms__Element__KindCase kind = element->kind_case;
    bool wanted = kind == VMS__ELEMENT__KIND_HEADER || kind == VMS__ELEMENT__KIND_PROCESS ||
                  kind == VMS__ELEMENT__KIND_REGION || kind == VMS__ELEMENT__KIND_END;
    return !wanted || out->put(out, element, err);
}

/* A watch thins its old points, so some may be gone by now. */
static bool read_point(struct series_loader *series_loader, struct vms_place place, struct vms_error *err)
{
    if (series_loader->of_regions) {
        struct vms_model *model = vms_arena_alloc(&series_loader->arena, 1, sizeof *model);
        struct region_filter filter = {{put_if_about_regions}, vms_model_init(model, NULL)};
        vms_vec_push(&series_loader->models, model);
        return vms_series_handle_read(series_loader->source, &series_loader->job, place, VMS_CORE_ONLY, &filter.sink,
                                      err) ||
               err->code == VMS_ERR_SNAPSHOT_NOT_FOUND;
    }
    const Vms__Summary *summary =
        vms_series_handle_summary(series_loader->source, &series_loader->job, place, &series_loader->arena, err);
    if (!summary && err->code != VMS_ERR_SNAPSHOT_NOT_FOUND)
        return false;
    Vms__Summary *unknown = summary ? NULL : vms_message_new(&series_loader->arena, &vms__summary__descriptor);
    if (unknown)
        vms_summary_complete(unknown, &series_loader->arena);
    vms_vec_push(&series_loader->summaries, summary ? summary : unknown);
    return true;
}

static bool run(struct vms_job *job, struct vms_error *err)
{
    struct series_loader *series_loader = (struct series_loader *)job;
    VMS_EACH(place, &series_loader->places) {
        if (!read_point(series_loader, *place, err))
            return false;
        if (vms_monotonic_ns() - job->started_ns > SLICE)
            break;
    }
    return true;
}

static void finish(struct vms_job *job, struct vms_app *app)
{
    (void)app;
    struct series_loader *series_loader = (struct series_loader *)job;
    struct vms_tab *tab = series_loader->tab;
    if (!job->succeeded) {
        vms_tab_fail(tab, &job->err);
        return;
    }
    VMS_EACH(summary, &series_loader->summaries)
        vms_tab_add_summary(tab, *summary);
    for (size_t i = 0; i < series_loader->models.count; i++) {
        const struct vms_model *model = series_loader->models.items[i];
        if (model->summary || series_loader->first + i + 1 == tab->points.count || i + 1 == series_loader->models.count)
            vms_region_history_add(&tab->regions.history, series_loader->first + i,
                                   vms_model_pick_process(model, tab->regions.history_pid));
    }
}

static void release(struct vms_job *job)
{
    struct series_loader *series_loader = (struct series_loader *)job;
    VMS_EACH(model, &series_loader->models)
        vms_model_deinit(*model);
    vms_vec_deinit(&series_loader->models);
    vms_vec_deinit(&series_loader->summaries);
    vms_vec_deinit(&series_loader->places);
    vms_arena_deinit(&series_loader->arena);
    vms_series_handle_drop(series_loader->source);
}

static void start(struct vms_app *app, struct vms_tab *tab, size_t first, bool of_regions)
{
    static const struct vms_job_kind kind = {.run = run, .finish = finish, .release = release};
    struct series_loader *series_loader = vms_alloc(1, sizeof *series_loader);
    *series_loader = (struct series_loader){
        .tab = tab, .source = vms_series_handle_hold(tab->source), .of_regions = of_regions, .first = first};
    for (size_t i = first; i < VMS_MIN(tab->points.count, first + MOST_POINTS); i++)
        vms_vec_push(&series_loader->places, tab->points.items[i].place);
    snprintf(series_loader->job.title, sizeof series_loader->job.title, "Reading the %s of snapshot %zu of %zu",
             of_regions ? "regions" : "totals", first + 1, tab->points.count);
    vms_jobs_start(&app->jobs, &series_loader->job, &kind, &tab->series_loader);
}

void vms_tab_load_series(struct vms_app *app, struct vms_tab *tab)
{
    struct vms_regions_state *regions = &tab->regions;
    if (regions->history_pid != tab->pid) {
        vms_job_cancel(tab->series_loader);
        vms_region_history_deinit(&regions->history);
        vms_address_scale_deinit(&regions->scale);
        regions->history_pid = tab->pid;
    }
    if (tab->series_loader || !tab->snapshot || *tab->trouble.message)
        return;
    /* The snapshot that shows need not be read twice. */
    if (tab->timeline.points.count == tab->snapshot->point)
        vms_tab_add_summary(tab, tab->snapshot->model.summary);
    bool wants_regions = vms_app_view(app)->need == VMS_NEEDS_HISTORY;
    if (wants_regions && regions->history.points == tab->snapshot->point)
        vms_region_history_add(&regions->history, tab->snapshot->point,
                               vms_model_pick_process(&tab->snapshot->model, tab->pid));
    /* A file is read by one job at a time, and what the user has just asked for comes first. */
    if (tab->job)
        return;
    if (wants_regions && regions->history.points < tab->points.count)
        start(app, tab, regions->history.points, true);
    else if (tab->timeline.points.count < tab->points.count)
        start(app, tab, tab->timeline.points.count, false);
}
