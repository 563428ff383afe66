/* Reads what a tab needs of every point: first the summaries, and for the view of regions their regions. It goes in
 * short slices, so that the views fill as it goes. */
#include "viewer/tui/app/app.h"

#define SLICE (100 * VMS_MILLISECOND)
enum { MOST_POINTS = 4096 };

struct survey {
    struct vms_job job;
    struct vms_tab *tab;
    struct vms_source *source;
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
static bool read_point(struct survey *survey, struct vms_place place, struct vms_error *err)
{
    if (survey->of_regions) {
        struct vms_model *model = vms_arena_alloc(&survey->arena, 1, sizeof *model);
        struct region_filter filter = {{put_if_about_regions}, vms_model_init(model, NULL)};
        vms_vec_push(&survey->models, model);
        return vms_source_read(survey->source, &survey->job, place, VMS_CORE_ONLY, &filter.sink, err) ||
               err->code == VMS_ERR_SNAPSHOT_NOT_FOUND;
    }
    const Vms__Summary *summary = vms_source_summary(survey->source, &survey->job, place, &survey->arena, err);
    if (!summary && err->code != VMS_ERR_SNAPSHOT_NOT_FOUND)
        return false;
    Vms__Summary *unknown = summary ? NULL : vms_message_new(&survey->arena, &vms__summary__descriptor);
    if (unknown)
        vms_summary_complete(unknown, &survey->arena);
    vms_vec_push(&survey->summaries, summary ? summary : unknown);
    return true;
}

static bool run(struct vms_job *job, struct vms_error *err)
{
    struct survey *survey = (struct survey *)job;
    VMS_EACH(place, &survey->places) {
        if (!read_point(survey, *place, err))
            return false;
        if (vms_monotonic_ns() - job->started_ns > SLICE)
            break;
    }
    return true;
}

static void finish(struct vms_job *job, struct vms_app *app)
{
    (void)app;
    struct survey *survey = (struct survey *)job;
    struct vms_tab *tab = survey->tab;
    if (!job->succeeded) {
        vms_tab_fail(tab, &job->err);
        return;
    }
    VMS_EACH(summary, &survey->summaries)
        vms_tab_add_summary(tab, *summary);
    for (size_t i = 0; i < survey->models.count; i++) {
        const struct vms_model *model = survey->models.items[i];
        if (model->summary || survey->first + i + 1 == tab->points.count || i + 1 == survey->models.count)
            vms_region_history_add(&tab->regions.history, survey->first + i,
                                   vms_model_pick_process(model, tab->regions.history_pid));
    }
}

static void release(struct vms_job *job)
{
    struct survey *survey = (struct survey *)job;
    VMS_EACH(model, &survey->models)
        vms_model_deinit(*model);
    vms_vec_deinit(&survey->models);
    vms_vec_deinit(&survey->summaries);
    vms_vec_deinit(&survey->places);
    vms_arena_deinit(&survey->arena);
    vms_source_drop(survey->source);
}

static void start(struct vms_app *app, struct vms_tab *tab, size_t first, bool of_regions)
{
    static const struct vms_job_kind kind = {.run = run, .finish = finish, .release = release};
    struct survey *survey = vms_alloc(1, sizeof *survey);
    *survey =
        (struct survey){.tab = tab, .source = vms_source_hold(tab->source), .of_regions = of_regions, .first = first};
    for (size_t i = first; i < VMS_MIN(tab->points.count, first + MOST_POINTS); i++)
        vms_vec_push(&survey->places, tab->points.items[i].place);
    snprintf(survey->job.title, sizeof survey->job.title, "Reading the %s of snapshot %zu of %zu",
             of_regions ? "regions" : "totals", first + 1, tab->points.count);
    vms_jobs_start(&app->jobs, &survey->job, &kind, &tab->survey);
}

void vms_tab_survey(struct vms_app *app, struct vms_tab *tab)
{
    struct vms_regions_state *regions = &tab->regions;
    if (regions->history_pid != tab->pid) {
        vms_job_cancel(tab->survey);
        vms_region_history_deinit(&regions->history);
        vms_address_scale_deinit(&regions->scale);
        regions->history_pid = tab->pid;
    }
    if (tab->survey || !tab->shot || *tab->trouble.message)
        return;
    /* The snapshot that shows need not be read twice. */
    if (tab->timeline.points.count == tab->shot->point)
        vms_tab_add_summary(tab, tab->shot->model.summary);
    bool wants_regions = vms_app_view(app)->need == VMS_NEEDS_HISTORY;
    if (wants_regions && regions->history.points == tab->shot->point)
        vms_region_history_add(&regions->history, tab->shot->point,
                               vms_model_pick_process(&tab->shot->model, tab->pid));
    /* A file is read by one job at a time, and what the user has just asked for comes first. */
    if (tab->job)
        return;
    if (wants_regions && regions->history.points < tab->points.count)
        start(app, tab, regions->history.points, true);
    else if (tab->timeline.points.count < tab->points.count)
        start(app, tab, tab->timeline.points.count, false);
}
