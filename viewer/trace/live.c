#include "viewer/trace/live.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "common/base/text.h"
#include "common/base/version.h"
#include "viewer/output/terminal.h"
#include "viewer/trace/feed.h"
#include "viewer/trace/valgrind.h"

#define GRACE (2 * VMS_SECOND)
enum { IDLE_MS = 50, SMALL_READ = 16 << 10, STACK_SIZE = 8 << 20, MOST_READS_AFTER_EXIT = 64 };

struct vms_trace {
    struct vms_remotes remotes;
    struct vms_valgrind valgrind;
    struct vms_feed feed;
    pthread_mutex_t lock;
    pthread_t reader;
    bool has_reader;
    atomic_bool is_paused, must_stop, was_stopped, has_ended;
    int exit_status;

    Vms__Header header;
    Vms__Process process;
    VMS_VEC(const Vms__Missing *) missing;
    struct vms_trace_subject subject;
    struct vms_arena arena;
};

static void add_missing(struct vms_trace *trace, const char *what, const char *why, const char *hint)
{
    Vms__Missing missing = VMS__MISSING__INIT;
    missing.what = vms_borrow(what);
    missing.why = vms_borrow(why);
    missing.hint = vms_borrow(hint);
    vms_vec_push(&trace->missing, vms_message_copy(&trace->arena, &missing));
}

static void conclude(struct vms_trace *trace)
{
    const struct vms_feed *feed = &trace->feed;
    if (*feed->layout_failure.message)
        add_missing(trace, feed->region_source ? "changes to regions" : "regions", feed->layout_failure.message,
                    feed->layout_failure.hint);
    else if (!feed->region_source)
        add_missing(trace, "regions", "the program ended before they could be read", "trace a longer run");
    if (feed->ends_in_exec)
        add_missing(trace, "later accesses", "the program replaced itself with another, which was not traced",
                    "trace that program itself, not a script or wrapper that starts it");
    if (feed->state.left_out)
        add_missing(trace, "accesses",
                    vms_arena_format(&trace->arena, "%s went to addresses beyond the first GiB that was touched",
                                     vms_count_label(feed->state.left_out).text),
                    "trace a smaller input, or use `vmclient watch --pages`");
    trace->subject = (struct vms_trace_subject){&trace->header, &trace->process, feed->region_source,
                                                trace->missing.items, trace->missing.count};
}

/* Lackey writes each line by itself, so waking for every one would cost more than parsing it. */
static void read_some(struct vms_trace *trace, bool *log_is_open)
{
    ssize_t got = *log_is_open ? vms_feed_read(&trace->feed) : 0;
    *log_is_open &= got >= 0;
    struct pollfd log = {.fd = *log_is_open ? trace->valgrind.log : -1, .events = POLLIN};
    if (got > 0 && got < SMALL_READ)
        vms_sleep_ns(VMS_MILLISECOND);
    else if (got == 0 && poll(&log, 1, IDLE_MS) == 0)
        vms_feed_idle(&trace->feed);
}

static void ignore_progress(void *context, uint64_t done, uint64_t total)
{
    (void)context, (void)done, (void)total;
}

/* The end of the log is no sign that the program has ended, nor the reverse: its children inherit the descriptor. */
static void *read_to_the_end(void *argument)
{
    struct vms_trace *trace = argument;
    vms_progress_divert(ignore_progress, NULL);
    uint64_t kill_at = VMS_UNKNOWN;
    for (bool log_is_open = true; !vms_valgrind_has_exited(&trace->valgrind) && vms_monotonic_ns() < kill_at;) {
        if (trace->must_stop && !trace->was_stopped) {
            trace->was_stopped = true;
            kill(-trace->valgrind.pid, SIGTERM);
            kill_at = vms_monotonic_ns() + GRACE;
        }
        if (trace->is_paused && !trace->was_stopped)
            vms_sleep_ns(IDLE_MS * VMS_MILLISECOND);
        else
            read_some(trace, &log_is_open);
    }
    for (int reads = 0; reads < MOST_READS_AFTER_EXIT && vms_feed_read(&trace->feed) > 0;)
        reads++;
    trace->exit_status = vms_valgrind_end(&trace->valgrind);
    vms_feed_finish(&trace->feed);
    conclude(trace);
    trace->has_ended = true;
    return NULL;
}

static bool start_reader(struct vms_trace *trace, struct vms_error *err)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    /* Signals are for the front end's thread. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int result = pthread_create(&trace->reader, &attributes, read_to_the_end, trace);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    trace->has_reader = result == 0;
    return trace->has_reader || vms_fail(err, VMS_ERR_FAILED, "end some programs and try again",
                                         "cannot start a thread: %s", strerror(result));
}

static void describe(struct vms_trace *trace, const char *const *argv)
{
    vms__header__init(&trace->header);
    trace->header.host = trace->feed.agent->hello->host;
    trace->header.os = trace->feed.agent->hello->os;
    trace->header.producer = vms_borrow("vmclient " VMS_VERSION);
    trace->header.description = vms_borrow("memory accesses, from Valgrind's lackey");
    vms__process__init(&trace->process);
    VMS_SET(&trace->process, pid, (uint64_t)trace->valgrind.pid);
    trace->process.name = vms_borrow(vms_basename(argv[0]));
    for (; *argv; argv++)
        VMS_APPEND(&trace->arena, &trace->process, argv, vms_borrow(*argv));
}

static bool await_first_access(struct vms_trace *trace, const char *program, struct vms_error *err)
{
    for (;; vms_sleep_ns(5 * VMS_MILLISECOND)) {
        bool has_ended = trace->has_ended, has_begun = vms_trace_lock(trace)->clock > 0;
        vms_trace_unlock(trace);
        if (has_begun)
            return true;
        if (has_ended)
            break;
    }
    const char *said = vms_trace_messages(trace);
    return vms_fail(err, VMS_ERR_FAILED, "check that the program exists, and that `valgrind --tool=lackey` can run it",
                    "Valgrind could not start %s (status %d)%s%.*s", program, trace->exit_status, *said ? ": " : "",
                    (int)strcspn(said, "\n"), said);
}

struct vms_trace *vms_trace_start(const struct vms_trace_settings *settings, struct vms_error *err)
{
    struct vms_trace *trace = vms_alloc(1, sizeof *trace);
    struct vms_feed *feed = &trace->feed;
    trace->valgrind = VMS_VALGRIND_INIT;
    pthread_mutex_init(&trace->lock, NULL);
    vms_remotes_init(&trace->remotes, VMS_LOCAL_AGENT);
    if (vms_remotes_connect(&trace->remotes, NULL, &feed->agent, err) &&
        vms_valgrind_start(&trace->valgrind, settings->argv, settings->fds, err)) {
        feed->pid = trace->valgrind.pid;
        feed->log = trace->valgrind.log;
        feed->keeps_steps = settings->keeps_steps;
        feed->lock = &trace->lock;
        describe(trace, settings->argv);
        if (start_reader(trace, err) && await_first_access(trace, settings->argv[0], err))
            return trace;
    }
    vms_trace_destroy(trace);
    return NULL;
}

void vms_trace_destroy(struct vms_trace *trace)
{
    if (!trace)
        return;
    vms_trace_stop(trace);
    vms_trace_wait(trace);
    (void)vms_valgrind_end(&trace->valgrind);
    vms_feed_deinit(&trace->feed);
    vms_remotes_deinit(&trace->remotes);
    vms_vec_deinit(&trace->missing);
    vms_arena_deinit(&trace->arena);
    pthread_mutex_destroy(&trace->lock);
    free(trace);
}

struct vms_trace_status vms_trace_status(struct vms_trace *trace)
{
    bool has_ended = trace->has_ended;
    return (struct vms_trace_status){trace->process.name, trace->process.pid, trace->is_paused && !has_ended,
                                     has_ended,           trace->was_stopped, has_ended ? trace->exit_status : -1};
}

const struct vms_access_state *vms_trace_lock(struct vms_trace *trace)
{
    pthread_mutex_lock(&trace->lock);
    return &trace->feed.state;
}

void vms_trace_unlock(struct vms_trace *trace)
{
    pthread_mutex_unlock(&trace->lock);
}

void vms_trace_pause(struct vms_trace *trace, bool paused)
{
    trace->is_paused = paused;
}

void vms_trace_stop(struct vms_trace *trace)
{
    trace->must_stop = true;
}

void vms_trace_wait(struct vms_trace *trace)
{
    if (trace->has_reader)
        pthread_join(trace->reader, NULL);
    trace->has_reader = false;
}

const struct vms_trace_subject *vms_trace_subject(const struct vms_trace *trace)
{
    return &trace->subject;
}

const char *vms_trace_messages(struct vms_trace *trace)
{
    return vms_buffer_text(&trace->feed.messages);
}

const struct vms_access_steps *vms_trace_steps(const struct vms_trace *trace)
{
    return &trace->feed.steps;
}

bool vms_trace_write(const struct vms_trace *trace, struct vms_sink *out, struct vms_error *err)
{
    return vms_access_steps_write(&trace->feed.steps, &trace->feed.state, &trace->subject, out, err);
}
