/* The jobs that bring a tab up to its selection, one at a time. */
#include "common/base/text.h"
#include "common/snapshot/encoder.h"
#include "common/snapshot/file_writer.h"
#include "viewer/import/formats.h"
#include "viewer/import/massif/xtree.h"
#include "viewer/output/labels.h"
#include "viewer/trace/live.h"
#include "viewer/tui/app/app.h"

/* A job opens the series, reads a snapshot or fills in a view's data, and hands that over when it finishes. */
struct load {
    struct vms_job job;
    struct vms_tab *tab; /* closing it cancels the job */
    char *snap;
    struct vms_trace *ended; /* what `source` is to be made from, in place of `snap` */
    struct vms_series_handle *source;
    struct vms_loaded_snapshot *snapshot;
    const struct vms_data_kind *kind;
    void *data;
    void (*adopt)(struct vms_tab *tab, void *data);
};

static bool open_series(struct load *load, struct vms_error *err)
{
    struct vms_series_handle *source = load->source;
    struct vms_link *link = vms_links_borrow(source->links);
    source->file.only_process = source->links->settings.only_process;
    bool opened = vms_series_open(&source->file, &link->remotes, load->snap, err) &&
                  vms_xtree_keep_one_metric(&source->file, err);
    if (opened && source->file.remote)
        source->agent = vms_strdup(source->file.remote->name);
    source->file.remote = NULL;
    source->file.symbols = NULL;
    return vms_links_return(source->links, link, opened);
}

/* By way of a file without a name, so that the views need not know the difference. */
static bool open_ended_trace(struct load *load, struct vms_error *err)
{
    FILE *file = tmpfile();
    if (!file)
        return vms_fail_errno(err, "create", "a temporary file to play the trace from");
    struct vms_series *series = &load->source->file;
    series->word = vms_arena_strdup(&series->arena, load->snap);
    struct vms_job_sink guard;
    VMS_SCOPED(vms_file_writer_deinit) struct vms_file_writer writer;
    VMS_SCOPED(vms_encoder_deinit) struct vms_encoder encoder;
    struct vms_sink *out = vms_encoder_init(&encoder, vms_file_writer_init(&writer, fileno(file), "a temporary file"));
    bool done = vms_trace_write(load->ended, vms_job_sink_init(&guard, &load->job, out), err) &&
                vms_file_writer_finish(&writer, err) && vms_vmsnap_format.open(series, fileno(file), err);
    fclose(file);
    series->end = series->points.count;
    return done;
}

static bool run(struct vms_job *job, struct vms_error *err)
{
    struct load *load = (struct load *)job;
    return load->ended      ? open_ended_trace(load, err)
           : load->source   ? open_series(load, err)
           : load->snapshot ? vms_loaded_snapshot_load(load->snapshot, job, err)
                            : load->kind->load(load->data, job, err);
}

static void adopt_series(struct vms_tab *tab, struct vms_series_handle *source)
{
    const struct vms_series *series = &source->file;
    tab->source = vms_series_handle_hold(source);
    /* An "@N" only picks the first point on view, unless the others are other metrics. */
    bool is_alone = vms_xtree_metric(series) != NULL;
    size_t first = is_alone ? series->first : 0, end = is_alone ? series->end : series->points.count;
    for (size_t i = first; i < end; i++)
        vms_tab_add_point(tab, (struct vms_place){i, series->points.items[i].id}, series->points.items[i].summary);
    tab->point = vms_series_chosen(series) - first;
    if (source->agent)
        vms_series_deinit(&source->file);
}

static void start_views(struct vms_app *app, struct vms_tab *tab)
{
    for (size_t i = 0; i < app->views->count; i++) {
        const struct vms_view *view = app->views->numbered[i];
        struct vms_context context = vms_view_context(app, tab, view);
        if (view->start)
            view->start(&context);
    }
}

static void adopt_snapshot(struct vms_app *app, struct vms_tab *tab, struct vms_loaded_snapshot *snapshot)
{
    bool is_first = !tab->snapshot;
    if (snapshot->point == tab->base_point)
        vms_tab_set_base(tab, snapshot->point, vms_loaded_snapshot_hold(snapshot));
    if (snapshot->point != tab->base_point || snapshot->point == tab->point)
        vms_tab_set_snapshot(tab, vms_loaded_snapshot_hold(snapshot));
    if (is_first && tab->snapshot)
        start_views(app, tab);
}

static void fail(struct vms_app *app, struct load *load)
{
    const struct vms_error *err = &load->job.err;
    struct vms_tab *tab = load->tab;
    if (load->source && !vms_is_lost_agent(err)) {
        if (tab->from_command_line) {
            app->failure = *err;
            app->quits = true;
        }
        vms_app_complain(app, err);
        vms_app_close(app, tab);
        return;
    }
    if (load->snapshot && load->snapshot->point == tab->base_point && !vms_is_lost_agent(err))
        vms_tab_set_base(tab, VMS_NO_POINT, NULL);
    vms_tab_fail(tab, err);
}

static void finish(struct vms_job *job, struct vms_app *app)
{
    struct load *load = (struct load *)job;
    struct vms_tab *tab = load->tab;
    if (!job->succeeded) {
        fail(app, load);
    } else if (load->source) {
        adopt_series(tab, load->source);
        if (load->ended)
            vms_app_say(app, VMS_GOOD, "%s has ended with status %d; Space plays its trace", tab->snap,
                        vms_trace_status(load->ended).exit_status);
    } else if (load->snapshot) {
        adopt_snapshot(app, tab, load->snapshot);
    } else {
        load->adopt(tab, load->data);
        load->data = NULL;
    }
}

static void release(struct vms_job *job)
{
    struct load *load = (struct load *)job;
    free(load->snap);
    vms_series_handle_drop(load->source);
    vms_loaded_snapshot_drop(load->snapshot);
    if (load->data)
        load->kind->destroy(load->data);
}

static void start(struct vms_app *app, struct vms_tab *tab, const char *doing, struct load wanted)
{
    static const struct vms_job_kind kind = {.run = run, .finish = finish, .release = release};
    struct load *load = vms_alloc(1, sizeof *load);
    *load = wanted;
    load->tab = tab;
    snprintf(load->job.title, sizeof load->job.title, "%s %s", doing, vms_basename(tab->snap));
    vms_jobs_start(&app->jobs, &load->job, &kind, &tab->job);
}

static void start_snapshot(struct vms_app *app, struct vms_tab *tab, size_t point)
{
    start(app, tab, "Reading",
          (struct load){.snapshot = vms_loaded_snapshot_create(tab->source, tab->points.items[point].place, point)});
}

void vms_tab_load_data(struct vms_app *app, struct vms_tab *tab, const struct vms_data_kind *kind, void *data,
                       void (*adopt)(struct vms_tab *tab, void *data))
{
    start(app, tab, kind->doing, (struct load){.kind = kind, .data = data, .adopt = adopt});
}

/* Comes before the next snapshot, so that a watch which is quicker than loading cannot starve the view. */
static void load_for_view(struct vms_app *app, struct vms_tab *tab)
{
    const struct vms_view *view = vms_app_view(app);
    struct vms_context context = vms_view_context(app, tab, view);
    if (view->load)
        view->load(&context);
}

void vms_tab_load(struct vms_app *app, struct vms_tab *tab)
{
    if (tab->job || *tab->trouble.message || (tab->live && vms_tab_is_tracing(app, tab)))
        return;
    if (!tab->source)
        start(app, tab, "Opening",
              (struct load){.snap = vms_strdup(tab->snap),
                            .ended = tab->live,
                            .source = vms_series_handle_create(&app->links, NULL)});
    else if (tab->base_point != VMS_NO_POINT && !tab->base)
        start_snapshot(app, tab, tab->base_point);
    else if (tab->snapshot && tab == app->tab)
        load_for_view(app, tab);
    if (!tab->job && tab->points.count && (!tab->snapshot || (tab == app->tab && tab->snapshot->point != tab->point)))
        start_snapshot(app, tab, tab->point);
}
