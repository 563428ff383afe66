#include "agent/commands/run_descendants.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/recorder/keeper/host.h"
#include "agent/recorder/keeper/obstacle_text.h"
#include "agent/sources/recorder/view.h"
#include "common/base/text.h"
#include "common/base/user.h"

enum {
    /* Programs wait when this many have not been served, which bounds the descriptors that are under way. */
    BACKLOG = 128,
    CHECK_MS = 50,
    /* What a child of fork may allocate on its way to exec without being listed. */
    PREPARATION_BYTES = 64 << 10,
};

/* One program in one process. */
struct vms_descendant {
    Vms__Process process;
    pid_t own_pid; /* in its pid namespace */
    int table;     /* -1 once it is captured, or if it has none */
    uid_t user;
    int watch; /* -1 where the system cannot watch it */
    uint64_t peak_bytes;
    struct vms_descendant *original; /* of a child of fork: what it is a copy of */
    const char *awaited_path;        /* of a program that has been started and has yet to report itself; else NULL */
    bool has_executed, has_ended, is_left_out;
    struct vms_error *why_not_searched;
    struct vms_run_part part;
};

/* Who has sent a message. */
struct sender {
    pid_t pid;
    uid_t user;
    bool shares_our_pids;
};

static uint64_t socket_name(const struct vms_descendants *descendants)
{
    return descendants->endpoint->name | VMS_SOCKET_NO_KEEPER;
}

bool vms_descendants_init(struct vms_descendants *descendants, struct vms_keeper_endpoint *endpoint,
                          struct vms_error *err)
{
    *descendants = (struct vms_descendants){.endpoint = endpoint, .file = vms_run_file_init()};
    descendants->tally = vms_tally_create(endpoint);
    descendants->callers.listener = vms_recorder_socket_listen(socket_name(descendants));
    return (descendants->callers.listener >= 0 && listen(descendants->callers.listener, BACKLOG) == 0) ||
           vms_fail_errno(err, "open", "a socket for the program's processes");
}

static void close_endpoint(struct vms_descendants *descendants)
{
    if (descendants->callers.listener >= 0)
        vms_recorder_socket_remove(socket_name(descendants));
    vms_close(&descendants->callers.listener);
    vms_callers_deinit(&descendants->callers);
}

void vms_descendants_deinit(struct vms_descendants *descendants)
{
    close_endpoint(descendants);
    VMS_EACH(each, &descendants->all) {
        vms_close(&(*each)->table);
        vms_close(&(*each)->watch);
        vms_run_part_deinit(&(*each)->part);
    }
    vms_vec_deinit(&descendants->all);
    vms_map_deinit(&descendants->latest);
    vms_vec_deinit(&descendants->running);
    vms_vec_deinit(&descendants->polls);
    vms_arena_deinit(&descendants->arena);
    vms_run_file_deinit(&descendants->file);
}

/* A pid of 0 is unknown. */
static struct vms_descendant *add(struct vms_descendants *descendants, pid_t pid, const char *name)
{
    struct vms_descendant *added = vms_arena_alloc(&descendants->arena, 1, sizeof *added);
    *added = (struct vms_descendant){.process = VMS__PROCESS__INIT, .table = -1, .watch = -1};
    VMS_SET_KNOWN(&added->process, pid, pid > 0 ? (uint64_t)pid : VMS_UNKNOWN);
    VMS_SET(&added->process, recorded, false);
    added->process.name = vms_arena_strdup(&descendants->arena, name);
    vms_vec_push(&descendants->all, added);
    if (pid > 0)
        *vms_map_at(&descendants->latest, (uint64_t)pid) = descendants->all.count;
    return added;
}

static struct vms_descendant *latest_of(const struct vms_descendants *descendants, pid_t pid)
{
    uint64_t place = pid > 0 ? vms_map_get(&descendants->latest, (uint64_t)pid) : 0;
    return place ? descendants->all.items[place - 1] : NULL;
}

static void add_unknown(struct vms_descendants *descendants, pid_t pid, const char *name, const struct vms_error *why)
{
    struct vms_descendant *added = add(descendants, pid, name);
    vms_run_capture_unknown(&descendants->file, &added->process, why, &added->part);
}

void vms_descendants_add_unrecorded(struct vms_descendants *descendants, pid_t pid, const char *path,
                                    enum vms_obstacle obstacle)
{
    struct vms_error why = {0};
    vms_obstacle_explain(obstacle, path, &why);
    add_unknown(descendants, pid, vms_basename(path), &why);
}

static uint64_t peak_of(struct vms_descendant *descendant)
{
    VMS_SCOPED(vms_table_view_deinit) struct vms_table_view view = {0};
    if (descendant->table >= 0 && vms_table_view_init(&view, descendant->table, &(struct vms_error){0}))
        descendant->peak_bytes = (uint64_t)VMS_MAX(atomic_load(&view.table->peak_bytes), 0);
    return descendant->peak_bytes;
}

/* Most children of fork only execute a program, and listing each would repeat its parent's heap. */
static bool was_only_a_copy(struct vms_descendant *descendant)
{
    return descendant->has_executed && descendant->original &&
           peak_of(descendant) <= peak_of(descendant->original) + PREPARATION_BYTES;
}

/* `unfinished` is NULL unless the process still runs. */
static void capture(struct vms_descendants *descendants, struct vms_descendant *descendant,
                    const struct vms_error *unfinished)
{
    struct vms_error not_held = {0}, why = {0};
    if (descendant->has_executed)
        vms_fail(&not_held, VMS_ERR_GONE, "let it use the C library's exec functions",
                 "the process executed another program without notice, so its memory was gone too soon");
    else
        vms_fail(&not_held, VMS_ERR_GONE, "let it return from main or call exit, rather than die of a signal",
                 "the program did not end through exit(), so its memory was gone too soon");
    struct vms_run_gap gaps[3] = {0}, *gap = gaps;
    if (unfinished)
        *gap++ = (struct vms_run_gap){"end", unfinished};
    if (descendants->endpoint->waiter == VMS_WAITER_SEARCHES)
        *gap = (struct vms_run_gap){"leaks", unfinished                     ? unfinished
                                             : descendant->why_not_searched ? descendant->why_not_searched
                                                                            : &not_held};
    struct vms_run_file *file = &descendants->file;
    struct vms_run_part *part = &descendant->part;
    if (!(unfinished && vms_run_capture_live(file, (pid_t)descendant->process.pid, false, gaps, part, &why)) &&
        !vms_run_capture_ended(file, &descendant->process, descendant->table, descendant->user, gaps, part, &why))
        vms_run_capture_unknown(file, &descendant->process, &why, part);
}

static void retire(struct vms_descendants *descendants, size_t index, const struct vms_error *unfinished)
{
    struct vms_descendant *descendant = descendants->running.items[index];
    descendants->running.items[index] = descendants->running.items[--descendants->running.count];
    peak_of(descendant); /* its children may be compared with it later */
    descendant->is_left_out = was_only_a_copy(descendant);
    if (!descendant->is_left_out && !descendant->part.batches.count)
        capture(descendants, descendant, unfinished);
    vms_close(&descendant->table);
    vms_close(&descendant->watch);
}

/* The count of those that run if it is not among them. */
static size_t index_of(const struct vms_descendants *descendants, pid_t pid)
{
    size_t index = 0;
    while (index < descendants->running.count && descendants->running.items[index]->process.pid != (uint64_t)pid)
        index++;
    return index;
}

/* The parent may have ended before its child could report. */
static struct vms_descendant *find_original(const struct vms_descendants *descendants, pid_t own_pid)
{
    for (size_t i = descendants->all.count; i--;)
        if (descendants->all.items[i]->own_pid == own_pid)
            return descendants->all.items[i];
    return NULL;
}

static void take_table(struct vms_descendants *descendants, struct sender sender,
                       const struct vms_recorder_message *message, int table)
{
    size_t earlier = index_of(descendants, sender.pid);
    if (earlier < descendants->running.count) {
        descendants->running.items[earlier]->has_executed |= message->verb == VMS_VERB_STARTED;
        retire(descendants, earlier, NULL);
    }
    struct vms_descendant *announced = latest_of(descendants, sender.pid);
    if (announced && announced->awaited_path && message->verb == VMS_VERB_STARTED)
        announced->is_left_out = true;
    struct vms_descendant *added = add(descendants, sender.pid, message->text);
    added->process.user = vms_arena_strdup(&descendants->arena, vms_user_of(sender.user).name);
    added->process.recorded = true;
    VMS_SET_KNOWN(&added->process, parent_pid, sender.shares_our_pids ? message->mark : VMS_UNKNOWN);
    if (message->verb == VMS_VERB_FORKED)
        added->original = find_original(descendants, (pid_t)message->mark);
    added->own_pid = (pid_t)message->pid;
    added->table = table;
    added->user = sender.user;
    added->watch = vms_recorder_watch_exit(sender.pid);
    vms_vec_push(&descendants->running, added);
}

/* The process goes on when its connection closes. Signals wait, so that none disturbs the threads' stop. */
static void search_held(struct vms_descendants *descendants, struct vms_descendant *held)
{
    if (descendants->endpoint->waiter != VMS_WAITER_SEARCHES || was_only_a_copy(held))
        return;
    sigset_t all, old_mask;
    struct vms_error why = {0};
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &old_mask);
    if (!vms_run_capture_live(&descendants->file, (pid_t)held->process.pid, true, &(struct vms_run_gap){0}, &held->part,
                              &why)) {
        if (why.code == VMS_ERR_GONE)
            vms_fail(&why, VMS_ERR_GONE, "let its parent wait for it, rather than send it a signal",
                     "the process was killed while it was held for the search");
        held->why_not_searched = vms_arena_copy(&descendants->arena, &why, sizeof why);
    }
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
}

/* Not every obstacle can be foreseen, so a program counts as unrecorded until it reports itself. */
static void announce(struct vms_descendants *descendants, pid_t pid, const char *path, enum vms_obstacle obstacle)
{
    if (obstacle && obstacle != VMS_OBSTACLE_NOT_RUN)
        vms_descendants_add_unrecorded(descendants, pid, path, obstacle);
    else if (!obstacle && pid)
        add(descendants, pid, vms_basename(path))->awaited_path = vms_arena_strdup(&descendants->arena, path);
}

static void take_back_exec(struct vms_descendants *descendants, pid_t pid, struct vms_descendant *known,
                           enum vms_obstacle obstacle)
{
    struct vms_descendant *announced = latest_of(descendants, pid);
    if (announced && !announced->process.recorded && obstacle != VMS_OBSTACLE_NOT_RUN)
        announced->is_left_out = true;
    if (known) {
        known->has_executed = false;
        known->why_not_searched = NULL;
        vms_run_part_deinit(&known->part);
    }
}

static void take_news(struct vms_descendants *descendants, struct sender sender,
                      const struct vms_recorder_message *message)
{
    size_t index = index_of(descendants, sender.pid);
    /* A child of vfork has no table, and so is not among them. */
    struct vms_descendant *known = index < descendants->running.count ? descendants->running.items[index] : NULL;
    enum vms_obstacle obstacle = message->mark < VMS_OBSTACLES ? (enum vms_obstacle)message->mark : VMS_OBSTACLE_NONE;
    if (message->verb == VMS_VERB_SPAWNED) {
        pid_t child = sender.shares_our_pids ? (pid_t)message->user : 0;
        /* The child may have been quicker to report than its parent. */
        if (obstacle || !latest_of(descendants, child))
            announce(descendants, child, message->text, obstacle);
    } else if (message->verb == VMS_VERB_EXECUTING) {
        /* One exec passes two hooks if a library of the program's implements it with syscall. */
        struct vms_descendant *earlier = latest_of(descendants, sender.pid);
        if (earlier && earlier->awaited_path && vms_text_equal(earlier->awaited_path, message->text))
            earlier->is_left_out = true;
        announce(descendants, sender.pid, message->text, obstacle);
        if (known) {
            known->has_executed = true;
            search_held(descendants, known);
        }
    } else if (message->verb == VMS_VERB_EXEC_FAILED) {
        take_back_exec(descendants, sender.pid, known, obstacle);
    } else if (message->verb == VMS_VERB_EXITING && known) {
        search_held(descendants, known);
    }
}

static void serve(void *context, int connection)
{
    struct vms_descendants *descendants = context;
    struct vms_recorder_message message;
    struct sender sender;
    VMS_AUTO_CLOSE int table = -1;
    if (!vms_recorder_socket_receive(connection, &message, &table) || message.value != descendants->endpoint->secret ||
        !vms_recorder_socket_peer(connection, &sender.pid, &sender.user))
        return;
    sender.pid = sender.pid ? sender.pid : (pid_t)message.pid;
    sender.shares_our_pids = sender.pid == (pid_t)message.pid;
    if (message.verb != VMS_VERB_STARTED && message.verb != VMS_VERB_FORKED) {
        take_news(descendants, sender, &message);
    } else if (vms_recorder_is_table(table, NULL)) {
        take_table(descendants, sender, &message, table);
        table = -1;
    } else {
        struct vms_error why = {0};
        vms_fail(&why, VMS_ERR_BUSY, "raise the limit on open files (ulimit -n)", "vmagent could not take its table");
        add_unknown(descendants, sender.pid, message.text, &why);
    }
}

static bool has_ended(const struct vms_descendant *descendant)
{
    if (descendant->watch < 0)
        return kill((pid_t)descendant->process.pid, 0) != 0 && errno == ESRCH;
    return poll(&(struct pollfd){.fd = descendant->watch, .events = POLLIN}, 1, 0) > 0;
}

/* An end is noticed first and acted on last, so that all that the process sent before it has been served. */
void vms_descendants_attend(struct vms_descendants *descendants, int wake_up, int timeout_ms)
{
    vms_polls *polls = &descendants->polls;
    polls->count = 0;
    VMS_EACH(each, &descendants->running) {
        vms_vec_push(polls, (struct pollfd){.fd = (*each)->watch, .events = POLLIN});
        if ((*each)->watch < 0 && (timeout_ms < 0 || timeout_ms > CHECK_MS))
            timeout_ms = CHECK_MS;
        if ((*each)->watch < 0 && has_ended(*each))
            timeout_ms = 0;
    }
    vms_callers_watch(&descendants->callers, polls);
    vms_vec_push(polls, (struct pollfd){.fd = wake_up, .events = POLLIN});
    poll(polls->items, (nfds_t)polls->count, timeout_ms);
    for (size_t i = 0; i < descendants->running.count; i++) {
        struct vms_descendant *each = descendants->running.items[i];
        each->has_ended = (each->watch < 0 || polls->items[i].revents) && has_ended(each);
    }
    vms_callers_serve(&descendants->callers, serve, descendants);
    for (size_t i = descendants->running.count; i--;)
        if (descendants->running.items[i]->has_ended)
            retire(descendants, i, NULL);
}

size_t vms_descendants_give_up(struct vms_descendants *descendants, uint64_t waited_ns)
{
    struct vms_error why = {0};
    vms_fail(&why, VMS_ERR_TIMED_OUT, "let the program wait for it or end it, or give `vmagent run` a longer --linger",
             "the process was still running %s after the program had ended, and is shown as it was then",
             vms_duration_label(waited_ns).text);
    close_endpoint(descendants);
    size_t count = 0;
    while (descendants->running.count) {
        const struct vms_descendant *each = descendants->running.items[0];
        bool runs = !has_ended(each) && !each->part.batches.count;
        count += runs;
        retire(descendants, 0, runs ? &why : NULL);
    }
    return count;
}

static void explain_awaited(struct vms_descendants *descendants)
{
    VMS_EACH(each, &descendants->all) {
        if (!(*each)->awaited_path || (*each)->is_left_out)
            continue;
        struct vms_error why = {0};
        vms_obstacle_explain(VMS_OBSTACLE_UNCONFIRMED, (*each)->awaited_path, &why);
        vms_run_capture_unknown(&descendants->file, &(*each)->process, &why, &(*each)->part);
    }
}

static void add_unreported(struct vms_descendants *descendants)
{
    uint64_t count = descendants->tally ? atomic_load(&descendants->tally->unreported) : 0;
    if (!count)
        return;
    struct vms_error why = {0};
    vms_fail(&why, VMS_ERR_UNREACHABLE, "put `vmagent run` inside the sandbox, or turn the sandbox off",
             "one or more processes could not report to vmagent, which happens in another network namespace, under a "
             "seccomp filter, or at a limit on open files");
    add_unknown(descendants, 0, "(unreported)", &why);
}

bool vms_descendants_list(struct vms_descendants *descendants, pid_t first, vms_run_parts *parts, struct vms_error *err)
{
    explain_awaited(descendants);
    add_unreported(descendants);
    const struct vms_descendant *front = NULL;
    VMS_EACH(each, &descendants->all)
        if ((*each)->process.pid == (uint64_t)first && !(*each)->is_left_out && (!front || front->has_executed))
            front = *each;
    if (!front)
        return vms_fail(err, VMS_ERR_GONE,
                        "it ended before the recorder had started, or the system did not load the recorder",
                        "the program has left no heap");
    vms_vec_push(parts, &front->part);
    VMS_EACH(each, &descendants->all)
        if (*each != front && !(*each)->is_left_out)
            vms_vec_push(parts, &(*each)->part);
    return true;
}
