/* Reads what a tab needs of every point: the summaries, or their regions. It goes in
 * short slices, so that the views fill as it goes. */
#include "viewer/tui/app/app.h"

#define SLICE (100 * VMS_MILLISECOND)
enum { MOST_POINTS = 4096 };

struct series_loader {
    struct vms_job job;
    struct vms_tab *tab;
    struct vms_series_handle *source;
    struct vms_region_history *history; /* NULL to read summaries */
    uint64_t pid;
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
static bool read_point(struct series_loader *loader, struct vms_place place, struct vms_error *err)
{
    if (loader->history) {
        struct vms_model *model = vms_arena_alloc(&loader->arena, 1, sizeof *model);
        struct region_filter filter = {{put_if_about_regions}, vms_model_init(model, NULL)};
        vms_vec_push(&loader->models, model);
        return vms_series_handle_read(loader->source, &loader->job, place, VMS_CORE_ONLY, &filter.sink, err) ||
               err->code == VMS_ERR_SNAPSHOT_NOT_FOUND;
    }
    const Vms__Summary *summary = vms_series_handle_summary(loader->source, &loader->job, place, &loader->arena, err);
    if (!summary && err->code != VMS_ERR_SNAPSHOT_NOT_FOUND)
        return false;
    Vms__Summary *unknown = summary ? NULL : vms_message_new(&loader->arena, &vms__summary__descriptor);
    if (unknown)
        vms_summary_complete(unknown, &loader->arena);
    vms_vec_push(&loader->summaries, summary ? summary : unknown);
    return true;
}

static bool run(struct vms_job *job, struct vms_error *err)
{
    struct series_loader *loader = (struct series_loader *)job;
    VMS_EACH(place, &loader->places) {
        if (!read_point(loader, *place, err))
            return false;
        if (vms_monotonic_ns() - job->started_ns > SLICE)
            break;
    }
    return true;
}

static void finish(struct vms_job *job, struct vms_app *app)
{
    (void)app;
    struct series_loader *loader = (struct series_loader *)job;
    struct vms_tab *tab = loader->tab;
    if (!job->succeeded) {
        vms_tab_fail(tab, &job->err);
        return;
    }
    VMS_EACH(summary, &loader->summaries)
        vms_tab_add_summary(tab, *summary);
    for (size_t i = 0; i < loader->models.count; i++) {
        const struct vms_model *model = loader->models.items[i];
        if (model->summary || loader->first + i + 1 == tab->points.count || i + 1 == loader->models.count)
            vms_region_history_add(loader->history, loader->first + i, vms_model_pick_process(model, loader->pid));
    }
}

static void release(struct vms_job *job)
{
    struct series_loader *loader = (struct series_loader *)job;
    VMS_EACH(model, &loader->models)
        vms_model_deinit(*model);
    vms_vec_deinit(&loader->models);
    vms_vec_deinit(&loader->summaries);
    vms_vec_deinit(&loader->places);
    vms_arena_deinit(&loader->arena);
    vms_series_handle_drop(loader->source);
}

static void start(struct vms_app *app, struct vms_tab *tab, size_t first, struct vms_region_history *history)
{
    static const struct vms_job_kind kind = {.run = run, .finish = finish, .release = release};
    struct series_loader *loader = vms_alloc(1, sizeof *loader);
    *loader = (struct series_loader){
        .tab = tab, .source = vms_series_handle_hold(tab->source), .history = history, .pid = tab->pid, .first = first};
    for (size_t i = first; i < VMS_MIN(tab->points.count, first + MOST_POINTS); i++)
        vms_vec_push(&loader->places, tab->points.items[i].place);
    snprintf(loader->job.title, sizeof loader->job.title, "Reading the %s of snapshot %zu of %zu",
             history ? "regions" : "totals", first + 1, tab->points.count);
    vms_jobs_start(&app->jobs, &loader->job, &kind, &tab->series_loader);
}

/* The snapshot that shows need not be read twice. False if nothing can be added now. */
static bool add_shown_summary(struct vms_tab *tab)
{
    if (tab->series_loader || !tab->snapshot || *tab->trouble.message)
        return false;
    if (tab->timeline.points.count == tab->snapshot->point)
        vms_tab_add_summary(tab, tab->snapshot->model.summary);
    return true;
}

void vms_tab_load_summaries(struct vms_app *app, struct vms_tab *tab)
{
    /* A file is read by one job at a time, and what the user has just asked for comes first. */
    if (add_shown_summary(tab) && !tab->job && tab->timeline.points.count < tab->points.count)
        start(app, tab, tab->timeline.points.count, NULL);
}

void vms_tab_load_regions(struct vms_app *app, struct vms_tab *tab, struct vms_region_history *history)
{
    if (!add_shown_summary(tab))
        return;
    if (history->points == tab->snapshot->point)
        vms_region_history_add(history, tab->snapshot->point, vms_model_pick_process(&tab->snapshot->model, tab->pid));
    if (!tab->job && history->points < tab->points.count)
        start(app, tab, history->points, history);
}
