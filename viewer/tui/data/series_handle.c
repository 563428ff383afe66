#include "viewer/tui/data/series_handle.h"

#include "viewer/import/stored.h"
#include "viewer/output/terminal.h"

/* An older connection may have been dropped unnoticed, and a take must not be tried twice. */
#define LONGEST_IDLE (10 * VMS_SECOND)

void vms_links_init(struct vms_links *links, const struct vms_tui_settings *settings)
{
    *links = (struct vms_links){.settings = *settings};
    pthread_mutex_init(&links->lock, NULL);
}

static void destroy_link(struct vms_link *link)
{
    vms_remotes_deinit(&link->remotes);
    free(link);
}

void vms_links_deinit(struct vms_links *links)
{
    VMS_EACH(link, &links->idle)
        destroy_link(*link);
    vms_vec_deinit(&links->idle);
    pthread_mutex_destroy(&links->lock);
}

struct vms_link *vms_links_borrow(struct vms_links *links)
{
    for (;;) {
        pthread_mutex_lock(&links->lock);
        struct vms_link *link = links->idle.count ? links->idle.items[--links->idle.count] : NULL;
        pthread_mutex_unlock(&links->lock);
        if (!link)
            break;
        if (vms_monotonic_ns() - link->idle_since_ns < LONGEST_IDLE)
            return link;
        destroy_link(link);
    }
    struct vms_link *link = vms_alloc(1, sizeof *link);
    vms_remotes_init(&link->remotes, links->settings.agent);
    link->remotes.timeout = links->settings.timeout;
    return link;
}

bool vms_links_return(struct vms_links *links, struct vms_link *link, bool succeeded)
{
    if (!succeeded) {
        destroy_link(link);
        return false;
    }
    link->idle_since_ns = vms_monotonic_ns();
    pthread_mutex_lock(&links->lock);
    vms_vec_push(&links->idle, link);
    pthread_mutex_unlock(&links->lock);
    return true;
}

struct vms_wrappers vms_links_wrappers(const struct vms_links *links)
{
    struct vms_wrappers wrappers = {0};
    VMS_EACH(name, &links->settings.wrappers)
        vms_vec_push(&wrappers.added, *name);
    return wrappers;
}

struct vms_series_handle *vms_series_handle_create(struct vms_links *links, const char *agent)
{
    struct vms_series_handle *source = vms_alloc(1, sizeof *source);
    *source = (struct vms_series_handle){.references = 1, .links = links, .agent = vms_strdup(agent)};
    pthread_mutex_init(&source->lock, NULL);
    return source;
}

struct vms_series_handle *vms_series_handle_hold(struct vms_series_handle *source)
{
    source->references++;
    return source;
}

void vms_series_handle_drop(struct vms_series_handle *source)
{
    if (!source || --source->references)
        return;
    vms_series_deinit(&source->file);
    pthread_mutex_destroy(&source->lock);
    free(source->agent);
    free(source);
}

static bool put_unless_cancelled(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_job_sink *self = (struct vms_job_sink *)sink;
    return vms_job_goes_on(self->job, err) && (!self->out || self->out->put(self->out, element, err));
}

struct vms_sink *vms_job_sink_init(struct vms_job_sink *sink, struct vms_job *job, struct vms_sink *out)
{
    *sink = (struct vms_job_sink){{put_unless_cancelled}, job, out};
    return &sink->sink;
}

/* The files of --symbols serve one thread at a time. */
static pthread_mutex_t symbols_lock = PTHREAD_MUTEX_INITIALIZER;

static bool read_series(struct vms_series *series, size_t index, uint32_t parts, struct vms_sink *out,
                        struct vms_error *err)
{
    if (!vms_symbol_files_given())
        return vms_series_read(series, index, parts, out, err);
    pthread_mutex_lock(&symbols_lock);
    struct vms_symbol_files *symbols = series->symbols = vms_symbol_files_given();
    symbols->was_accepted = true;
    bool done = vms_series_read(series, index, parts, out, err);
    /* They may be meant for another tab, and the snapshot is whole without them. */
    if (!done && !symbols->was_accepted) {
        vms_print_note("%s", err->message);
        done = true;
    }
    series->symbols = NULL;
    pthread_mutex_unlock(&symbols_lock);
    return done;
}

bool vms_series_handle_read(struct vms_series_handle *source, struct vms_job *job, struct vms_place place,
                            uint32_t parts, struct vms_sink *out, struct vms_error *err)
{
    struct vms_job_sink guard;
    out = vms_job_sink_init(&guard, job, out);
    if (!source->agent) {
        pthread_mutex_lock(&source->lock);
        bool done = read_series(&source->file, place.index, parts, out, err);
        pthread_mutex_unlock(&source->lock);
        return done;
    }
    struct vms_link *link = vms_links_borrow(source->links);
    VMS_SCOPED(vms_series_deinit)
    struct vms_series series = {.word = source->agent, .only_process = source->links->settings.only_process};
    struct vms_remote *remote;
    if (!vms_remotes_connect(&link->remotes, source->agent, &remote, err))
        return vms_links_return(source->links, link, false);
    vms_stored_open_known(&series, remote, place.id);
    return vms_links_return(source->links, link, read_series(&series, 0, parts, out, err));
}

const Vms__Summary *vms_series_handle_summary(struct vms_series_handle *source, struct vms_job *job,
                                              struct vms_place place, struct vms_arena *arena, struct vms_error *err)
{
    if (source->agent) {
        VMS_SCOPED(vms_summarizer_deinit) struct vms_summarizer summarizer;
        bool done = vms_series_handle_read(source, job, place, VMS_CORE_ONLY, vms_summarizer_init(&summarizer), err);
        return done ? vms_message_copy(arena, summarizer.summary) : NULL;
    }
    pthread_mutex_lock(&source->lock);
    const Vms__Summary *summary =
        vms_job_goes_on(job, err) ? vms_series_summary(&source->file, place.index, err) : NULL;
    summary = vms_message_copy(arena, summary);
    pthread_mutex_unlock(&source->lock);
    return summary;
}

bool vms_is_lost_agent(const struct vms_error *err)
{
    return err->code == VMS_ERR_UNREACHABLE || err->code == VMS_ERR_TIMED_OUT;
}
