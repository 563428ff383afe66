/* Taking snapshots and watching. */
#include <ctype.h>
#include <string.h>
#include <time.h>

#include "common/base/text.h"
#include "common/snapshot/decoder.h"
#include "viewer/import/stored.h"
#include "viewer/output/labels.h"
#include "viewer/remote/requests.h"
#include "viewer/remote/watches.h"
#include "viewer/tui/app/app.h"

#define SHORTEST_INTERVAL (100 * VMS_MILLISECOND)

static Vms__ProcessSelector selector_of(const struct vms_subject_process *process)
{
    Vms__ProcessSelector selector = VMS__PROCESS_SELECTOR__INIT;
    selector.kind_case = VMS__PROCESS_SELECTOR__KIND_BY_PID;
    selector.by_pid = process->pid;
    return selector;
}

/* The process's name and the time of day, as in "redis-server-153012". */
static char *suggest_name(const struct vms_subject_process *process)
{
    time_t now = time(NULL);
    struct tm parts = {0};
    localtime_r(&now, &parts);
    char *name = vms_format("%.20s-%02d%02d%02d", process->name, parts.tm_hour, parts.tm_min, parts.tm_sec);
    for (char *at = name; *at; at++)
        if (!isascii(*at) || !(isalnum(*at) || strchr("_.-", *at)))
            *at = '_';
    return name;
}

struct taking {
    struct vms_job job;
    struct vms_links *links;
    struct vms_subject_process process;
    char *name, *snap;
    bool with_contents;
};

/* The whole series of that name, unless the name also covers another program. */
static char *snap_of(struct taking *taking, struct vms_link *link, struct vms_remote *remote, uint64_t id)
{
    VMS_SCOPED(vms_series_deinit) struct vms_series series = {0};
    struct vms_error ignored = {0};
    struct vms_stored_name name = {.agent = remote->name, .name = taking->name};
    if (taking->name && vms_stored_open(&series, &link->remotes, &name, &ignored))
        return vms_format("%s:%s", remote->name, taking->name);
    return vms_remote_ref(remote, id);
}

static bool run_take(struct vms_job *job, struct vms_error *err)
{
    struct taking *taking = (struct taking *)job;
    Vms__ProcessSelector selector = selector_of(&taking->process);
    Vms__TakeLiveSnapshot take = VMS__TAKE_LIVE_SNAPSHOT__INIT;
    take.selector = &selector;
    take.name = taking->name;
    VMS_SET(&take, with_contents, taking->with_contents);
    struct vms_job_sink guard;
    VMS_SCOPED(vms_decoder_deinit) struct vms_decoder decoder;
    struct vms_transfer transfer = {
        .parts = VMS_CORE_ONLY, .out = vms_decoder_init(&decoder, VMS_CORE_ONLY, vms_job_sink_init(&guard, job, NULL))};
    struct vms_link *link = vms_links_borrow(taking->links);
    struct vms_remote *remote;
    bool done = vms_remotes_connect(&link->remotes, taking->process.agent, &remote, err) && vms_job_goes_on(job, err) &&
                vms_remote_take(remote, take, &transfer, err);
    if (done)
        taking->snap = snap_of(taking, link, remote, transfer.id);
    return vms_links_return(taking->links, link, done);
}

static void finish_take(struct vms_job *job, struct vms_app *app)
{
    struct taking *taking = (struct taking *)job;
    if (!job->succeeded) {
        vms_app_complain(app, &job->err);
        return;
    }
    struct vms_tab *tab = vms_app_open(app, taking->snap);
    for (size_t i = app->tabs.count - 1; i--;) {
        struct vms_tab *old = app->tabs.items[i];
        if (strcmp(old->snap, tab->snap) != 0 || old->watch.wanted)
            continue;
        tab->view = old->view;
        vms_app_close(app, old);
    }
    vms_app_say(app, VMS_GOOD, "Stored as %s", taking->snap);
}

static void release_take(struct vms_job *job)
{
    free(((struct taking *)job)->name);
    free(((struct taking *)job)->snap);
}

static void take(struct vms_app *app, const char *name)
{
    static const struct vms_job_kind kind = {.run = run_take, .finish = finish_take, .release = release_take};
    struct vms_error err = {0};
    if (*name && !vms_check_name("snapshot", name, &err)) {
        vms_app_complain(app, &err);
        return;
    }
    struct taking *taking = vms_alloc(1, sizeof *taking);
    *taking = (struct taking){.links = &app->links,
                              .process = app->subject,
                              .name = *name ? vms_strdup(name) : NULL,
                              .with_contents = app->prompt.option_is_on};
    snprintf(taking->job.title, sizeof taking->job.title, "Taking a snapshot of %s", app->subject.name);
    vms_jobs_start(&app->jobs, &taking->job, &kind, NULL);
}

void vms_ask_take(struct vms_app *app, const struct vms_subject_process *process, const char *name)
{
    app->subject = *process;
    VMS_AUTO_FREE char *suggestion = name ? vms_strdup(name) : suggest_name(process);
    VMS_AUTO_FREE char *label = vms_format("Take %.20s as", process->name);
    vms_prompt_open(app, (struct vms_prompt){label, take, .option = "with contents"}, suggestion);
}

struct watching {
    struct vms_job job;
    struct vms_tab *tab;
    struct vms_links *links;
    struct vms_tab_watch settings;
    /* Under the job's lock. */
    struct vms_arena arena;
    VMS_VEC(const Vms__Summary *) arrived;
    struct vms_error trouble;
    bool has_news;
};

static bool on_point(void *context, const Vms__StoredSnapshot *point, struct vms_error *err)
{
    struct watching *watching = context;
    pthread_mutex_lock(&watching->job.lock);
    vms_vec_push(&watching->arrived, vms_message_copy(&watching->arena, point->summary));
    watching->trouble = (struct vms_error){0};
    watching->has_news = true;
    pthread_mutex_unlock(&watching->job.lock);
    vms_job_wake(&watching->job);
    return vms_job_goes_on(&watching->job, err);
}

static bool on_status(void *context, const Vms__Watch *watch, struct vms_error *err)
{
    struct watching *watching = context;
    pthread_mutex_lock(&watching->job.lock);
    if (watch->last_error)
        vms_fail(&watching->trouble, VMS_ERR_FAILED, vms_or(watch->last_error->hint, ""), "%s",
                 vms_or(watch->last_error->message, "a point failed"));
    else if (watch->has_slowed_to_ns)
        vms_fail(&watching->trouble, VMS_ERR_BUSY, "",
                 "each point pauses this process or walks its heap, so they come about every %s",
                 vms_duration_label(watch->slowed_to_ns).text);
    watching->has_news = true;
    pthread_mutex_unlock(&watching->job.lock);
    vms_job_wake(&watching->job);
    return vms_job_goes_on(&watching->job, err);
}

static bool on_idle(void *context, struct vms_error *err)
{
    return vms_job_goes_on(context, err);
}

static bool run_watch(struct vms_job *job, struct vms_error *err)
{
    struct watching *watching = (struct watching *)job;
    Vms__ProcessSelector selector = selector_of(&watching->settings.process);
    Vms__StartWatch settings = VMS__START_WATCH__INIT;
    settings.selector = &selector;
    settings.name = watching->settings.name;
    VMS_SET(&settings, every_ns, watching->settings.every_ns);
    VMS_SET(&settings, blocks, watching->settings.detailed);
    VMS_SET(&settings, pages, watching->settings.detailed);
    struct vms_link *link = vms_links_borrow(watching->links);
    struct vms_remote *remote;
    struct vms_watch_listener listener = {on_point, on_status, on_idle, watching};
    bool done = vms_remotes_connect(&link->remotes, watching->settings.process.agent, &remote, err) &&
                vms_job_goes_on(job, err) && vms_remote_watch(remote, settings, listener, err);
    return vms_links_return(watching->links, link, done);
}

static void update_watch(struct vms_job *job, struct vms_app *app)
{
    (void)app;
    struct watching *watching = (struct watching *)job;
    struct vms_tab *tab = watching->tab;
    pthread_mutex_lock(&job->lock);
    VMS_EACH(summary, &watching->arrived) {
        /* A cursor at the end stays there. */
        if (tab->point + 1 == tab->points.count)
            tab->point++;
        vms_tab_add_point(tab, (struct vms_place){.id = (*summary)->header->id}, *summary);
    }
    if (watching->has_news)
        tab->watch.trouble = watching->trouble;
    watching->has_news = false;
    watching->arrived.count = 0;
    vms_arena_reset(&watching->arena);
    pthread_mutex_unlock(&job->lock);
}

static void finish_watch(struct vms_job *job, struct vms_app *app)
{
    struct vms_tab *tab = ((struct watching *)job)->tab;
    /* A watch that this tab has just stopped keeps its name until the agent notices. An agent that is stopping is
     * busy too, and lost by the next try. */
    bool is_still_ours = job->err.code == VMS_ERR_BUSY && tab->points.count;
    if (!job->succeeded && (vms_is_lost_agent(&job->err) || is_still_ours)) {
        tab->watch.start_at_ns = vms_monotonic_ns() + (is_still_ours ? SHORTEST_INTERVAL : VMS_RETRY_DELAY);
        if (!is_still_ours)
            tab->watch.trouble = job->err;
        return;
    }
    tab->watch.wanted = false;
    if (job->succeeded)
        vms_app_say(app, VMS_WARNING, "The watch %s has ended: %s", tab->watch.name,
                    vms_or(tab->watch.trouble.message, "its process is gone, or it was stopped from elsewhere"));
    else
        vms_app_complain(app, &job->err);
    if (!tab->points.count)
        vms_app_close(app, tab);
}

static void release_watch(struct vms_job *job)
{
    vms_vec_deinit(&((struct watching *)job)->arrived);
    vms_arena_deinit(&((struct watching *)job)->arena);
}

void vms_tab_keep_watch(struct vms_app *app, struct vms_tab *tab)
{
    static const struct vms_job_kind kind = {run_watch, update_watch, finish_watch, release_watch, NULL};
    struct vms_tab_watch *watch = &tab->watch;
    if (watch->job && (!watch->wanted || ((struct watching *)watch->job)->settings.every_ns != watch->every_ns))
        vms_job_cancel(watch->job);
    if (!watch->wanted)
        watch->trouble = (struct vms_error){0};
    if (watch->job || !watch->wanted || !vms_app_is_due(app, watch->start_at_ns))
        return;
    struct watching *watching = vms_alloc(1, sizeof *watching);
    *watching = (struct watching){.tab = tab, .links = &app->links, .settings = *watch};
    vms_jobs_start(&app->jobs, &watching->job, &kind, &watch->job);
}

static void start_watch(struct vms_app *app, const char *name)
{
    struct vms_error err = {0};
    if (!vms_check_name("watch", name, &err)) {
        vms_app_complain(app, &err);
        return;
    }
    VMS_AUTO_FREE char *snap = vms_format("%s:%s", app->subject.agent, name);
    struct vms_tab *tab = vms_app_open(app, snap);
    tab->source = vms_series_handle_create(&app->links, app->subject.agent);
    tab->view = app->views->for_watches;
    tab->watch = (struct vms_tab_watch){
        .process = app->subject, .wanted = true, .detailed = app->prompt.option_is_on, .every_ns = app->every_ns};
    snprintf(tab->watch.name, sizeof tab->watch.name, "%s", name);
}

void vms_ask_watch(struct vms_app *app, const struct vms_subject_process *process)
{
    app->subject = *process;
    VMS_AUTO_FREE char *suggestion = suggest_name(process);
    VMS_AUTO_FREE char *label = vms_format("Watch every %s as", vms_duration_label(app->every_ns).text);
    vms_prompt_open(app, (struct vms_prompt){label, start_watch, .option = "with blocks and pages"}, suggestion);
}

static void set_interval(struct vms_app *app, const char *text)
{
    struct vms_error err = {0};
    uint64_t every_ns;
    if (!vms_parse_duration(text, &every_ns, &err) ||
        (every_ns < SHORTEST_INTERVAL &&
         !vms_fail(&err, VMS_ERR_USAGE, "use 100ms or more", "%s is too often", text))) {
        vms_app_complain(app, &err);
        return;
    }
    app->every_ns = every_ns;
    if (app->tab)
        app->tab->watch.every_ns = every_ns;
    vms_app_say(app, VMS_INK, "Watching every %s from now on", vms_duration_label(every_ns).text);
}

void vms_ask_interval(const struct vms_context *context)
{
    struct vms_app *app = context->app;
    uint64_t every_ns = app->tab && *app->tab->watch.name ? app->tab->watch.every_ns : app->every_ns;
    vms_prompt_open(app, (struct vms_prompt){.label = "Interval of watches", .accept = set_interval},
                    vms_duration_label(every_ns).text);
}
