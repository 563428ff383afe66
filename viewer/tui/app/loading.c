/* The jobs that bring a tab up to its selection, one at a time. */
#include "common/base/text.h"
#include "common/snapshot/encoder.h"
#include "common/snapshot/file_writer.h"
#include "viewer/import/formats.h"
#include "viewer/import/massif/xtree.h"
#include "viewer/output/labels.h"
#include "viewer/trace/live.h"
#include "viewer/tui/app/app.h"

#define REPLAY_SLICE (30 * VMS_MILLISECOND)

/* Each kind of job fills in one part of a view's data, and hands it to the tab when it finishes. */
struct load {
    struct vms_job job;
    struct vms_tab *tab; /* closing it cancels the job */
    char *snap;
    struct vms_trace *ended; /* what `source` is to be made from, in place of `snap` */
    struct vms_series_handle *source;
    struct vms_loaded_snapshot *snapshot;
    struct vms_view_tree *tree;
    struct vms_view_map *map;
    struct vms_node_blocks *blocks;
    struct vms_dump *dump;
};

void vms_tab_fail(struct vms_tab *tab, const struct vms_error *err)
{
    tab->trouble = *err;
    tab->retry_at_ns = vms_is_lost_agent(err) ? vms_monotonic_ns() + VMS_RETRY_DELAY : 0;
    tab->next_frame_ns = 0;
}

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
    if (load->tree) {
        vms_view_tree_build(load->tree);
        return true;
    }
    return load->ended      ? open_ended_trace(load, err)
           : load->source   ? open_series(load, err)
           : load->snapshot ? vms_loaded_snapshot_load(load->snapshot, job, err)
           : load->map      ? vms_view_map_load(load->map, job, err)
           : load->blocks   ? vms_node_blocks_load(load->blocks, job, err)
                            : vms_dump_load(load->dump, job, err);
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

static void adopt_snapshot(struct vms_tab *tab, struct vms_loaded_snapshot *snapshot)
{
    bool is_of_samples = vms_model_main_kind(&snapshot->model) == VMS__BLOCK_KIND__CPU_SAMPLE;
    if (!tab->snapshot && tab->view == VMS_OVERVIEW && is_of_samples)
        tab->view = VMS_ATLAS;
    if (!tab->snapshot)
        tab->calls.options.by_line = !is_of_samples;
    /* Massif cuts its stacks off at their outer ends, so they merge only from the inner ones. */
    if (!tab->snapshot && vms_starts_with(vms_or(snapshot->model.summary->heap->source, ""), "massif"))
        tab->calls.options.callees_first = true;
    if (!tab->snapshot && vms_loaded_snapshot_is_trace(snapshot)) {
        tab->view = VMS_ADDRESS_MAP;
        tab->space.colouring = VMS_MAP_BY_ACCESS;
    }
    if (snapshot->point == tab->base_point)
        vms_tab_set_base(tab, snapshot->point, vms_loaded_snapshot_hold(snapshot));
    if (snapshot->point != tab->base_point || snapshot->point == tab->point)
        vms_tab_set_snapshot(tab, vms_loaded_snapshot_hold(snapshot));
}

static void adopt_map(struct vms_map_state *space, struct vms_view_map *map)
{
    vms_view_map_destroy(space->map);
    space->map = map;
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
        adopt_snapshot(tab, load->snapshot);
    } else {
        if (load->tree)
            vms_tab_set_tree(tab, load->tree);
        else if (load->map)
            adopt_map(&tab->space, load->map);
        else if (load->blocks)
            tab->calls.blocks = load->blocks;
        else
            tab->calls.dump = load->dump;
        load->tree = NULL;
        load->map = NULL;
        load->blocks = NULL;
        load->dump = NULL;
    }
}

static void release(struct vms_job *job)
{
    struct load *load = (struct load *)job;
    free(load->snap);
    vms_series_handle_drop(load->source);
    vms_loaded_snapshot_drop(load->snapshot);
    vms_view_tree_drop(load->tree);
    vms_view_map_destroy(load->map);
    vms_node_blocks_destroy(load->blocks);
    vms_dump_destroy(load->dump);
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

static bool tree_is_stale(const struct vms_tab *tab)
{
    const struct vms_view_tree *tree = tab->calls.tree;
    const struct vms_tree_options *wanted = &tab->calls.options;
    return !tree || tree->now != tab->snapshot || tree->base != tab->base || tree->asked.kind != wanted->kind ||
           tree->asked.callees_first != wanted->callees_first || tree->asked.by_line != wanted->by_line;
}

static bool map_is_stale(const struct vms_tab *tab)
{
    const struct vms_view_map *map = tab->space.map;
    return !map || (!map->trace && (map->now != tab->snapshot || map->base != tab->base || map->pid != tab->pid));
}

static struct vms_view_map *plan_map(const struct vms_tab *tab)
{
    struct vms_view_map *map = vms_view_map_create(tab->snapshot, tab->base, tab->pid);
    const struct vms_view_map *old = tab->space.map;
    size_t point = tab->snapshot->point, from = point - VMS_MIN(point, VMS_FADING_POINTS);
    if (vms_loaded_snapshot_is_trace(tab->snapshot)) {
        from = 0;
        point = tab->points.count;
    } else if (old && old->pid == tab->pid && old->now->point >= from && old->now->point < point) {
        from = old->now->point + 1;
        map->earlier.page_size = old->pages.page_size;
        VMS_EACH(run, &old->pages.runs)
            vms_vec_push(&map->earlier.runs, *run);
        VMS_EACH(page, &old->pages.pages)
            vms_vec_push(&map->earlier.pages, *page);
    }
    for (; from < point; from++)
        vms_vec_push(&map->between, tab->points.items[from].place);
    return map;
}

/* Comes before the next snapshot, so that a watch which is quicker than loading cannot starve the view. */
static void derive(struct vms_app *app, struct vms_tab *tab)
{
    const struct vms_view *view = vms_app_view(app);
    struct vms_tree_state *calls = &tab->calls;
    if (view == &vms_blocks_view && !calls->blocks)
        start(app, tab, "Reading the blocks of",
              (struct load){.blocks = vms_node_blocks_create(calls->tree, calls->chosen)});
    else if (view == &vms_dump_view && !calls->dump)
        start(app, tab, "Reading the contents of",
              (struct load){.dump = vms_dump_create(calls->blocks->tree->now,
                                                    calls->blocks->selection.kept.items[calls->block_list.row])});
    else if (view->need == VMS_NEEDS_TREE && tree_is_stale(tab))
        start(app, tab, "Merging the stacks of",
              (struct load){.tree = vms_view_tree_create(tab->snapshot, tab->base, calls->options)});
    else if (view->need == VMS_NEEDS_MAP && map_is_stale(tab))
        start(app, tab, "Mapping", (struct load){.map = plan_map(tab)});
}

/* Going back means playing from the start, which is done a little at a time. */
static void replay(struct vms_app *app, struct vms_shown_trace *trace, size_t point)
{
    size_t wanted = VMS_MIN(point + 1, trace->steps.steps.count);
    uint64_t limit = vms_monotonic_ns() + REPLAY_SLICE;
    while (trace->played != wanted && vms_monotonic_ns() < limit)
        vms_access_steps_play(&trace->steps, &trace->state, &trace->played,
                              trace->played > wanted ? 1 : trace->played + 1);
    if (trace->played != wanted)
        app->wake_at_ns = 0;
}

void vms_tab_load(struct vms_app *app, struct vms_tab *tab)
{
    if (tab == app->tab && tab->view == VMS_ADDRESS_MAP && tab->space.map && tab->space.map->trace)
        replay(app, tab->space.map->trace, tab->point);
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
        derive(app, tab);
    if (!tab->job && tab->points.count && (!tab->snapshot || (tab == app->tab && tab->snapshot->point != tab->point)))
        start_snapshot(app, tab, tab->point);
}
