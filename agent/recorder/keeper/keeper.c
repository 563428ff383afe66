#include "agent/recorder/keeper/keeper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/recorder/abi/table.h"
#include "agent/recorder/keeper/callers.h"
#include "agent/recorder/keeper/host.h"
#include "common/base/file.h"
#include "common/base/units.h"
#include "common/base/vec.h"

enum {
    LISTENER = 3,
    /* A process may exit before the child that it has just started reports. */
    LINGER_MS = 1500,
    CHECK_MS = 500,
    ANSWER_MS = 10000,
    OVERDUE_MS = 20, /* the time may be up before the attach has succeeded */
};

/* Nothing tells when an attached process executes another program, or unmaps its table. */
#define LOOK_EVERY (2 * VMS_SECOND)

/* A process that keeps the keeper alive. */
struct member {
    pid_t pid;
    int table;                         /* -1 until it gives one */
    uint64_t inode;                    /* of the table */
    struct vms_recorder_message reply; /* what readers get with the table */
    int watch;                         /* -1 where the system cannot watch it */
    bool ended;
    uint64_t needed_until; /* in an attachment: when to look whether it is still recorded; UINT64_MAX for never */
};

struct keeper {
    struct vms_keeper_plan *plan;
    bool program_has_ended;
    pid_t last_reader; /* the child of on_end, for which the program's last table stays */
    bool attacher_has_ended, is_detached;
    VMS_VEC(struct member) members;
    struct vms_callers callers;
    vms_polls polls;
};

static struct member *find_member(struct keeper *keeper, pid_t pid)
{
    VMS_EACH(member, &keeper->members)
        if (member->pid == pid)
            return member;
    return NULL;
}

static struct member *find_table(struct keeper *keeper, uint64_t inode)
{
    VMS_EACH(member, &keeper->members)
        if (inode && member->inode == inode)
            return member;
    return NULL;
}

static void release_member(struct keeper *keeper, struct member *member)
{
    vms_close(&member->table);
    vms_close(&member->watch);
    *member = keeper->members.items[--keeper->members.count];
}

static struct member *add_member(struct keeper *keeper, pid_t pid)
{
    if (pid <= 0)
        return NULL;
    int watch = vms_recorder_watch_exit(pid);
    vms_vec_push(
        &keeper->members,
        (struct member){
            .pid = pid, .table = -1, .watch = watch, .ended = watch < 0 && errno == ESRCH, .needed_until = UINT64_MAX});
    return &keeper->members.items[keeper->members.count - 1];
}

/* After exec, a process's new table replaces its old one. Another process may also have got an ended one's pid. */
static void keep(struct keeper *keeper, pid_t pid, uid_t user, const struct vms_recorder_message *request, int *table)
{
    struct member *member = find_member(keeper, pid);
    if (member && pid == keeper->plan->program && keeper->program_has_ended && member->ended)
        return;
    if (member && pid != keeper->plan->program) {
        release_member(keeper, member);
        member = NULL;
    }
    member = member ? member : add_member(keeper, pid);
    if (!member)
        return;
    vms_close(&member->table);
    member->table = *table;
    *table = -1;
    struct stat status;
    member->inode = fstat(member->table, &status) == 0 ? status.st_ino : 0;
    member->reply = (struct vms_recorder_message){.verb = VMS_VERB_TABLE, .mark = request->mark, .user = user};
    vms_recorder_message_set_text(&member->reply, request->text);
    if (keeper->plan->attachment)
        member->needed_until = vms_monotonic_ns() + LOOK_EVERY;
}

bool vms_keeper_mark_detached(int table)
{
    struct stat status;
    if (!vms_recorder_is_table(table, NULL) || fstat(table, &status) != 0 ||
        status.st_size < (off_t)sizeof(struct vms_table))
        return false;
    struct vms_table *header = mmap(NULL, sizeof *header, PROT_READ | PROT_WRITE, MAP_SHARED, table, 0);
    if (header == MAP_FAILED)
        return false;
    atomic_fetch_or(&header->flags, VMS_TABLE_DETACHED);
    munmap(header, sizeof *header);
    return true;
}

/* It is called again for the tables of children that were being forked. */
static void detach_members(struct keeper *keeper)
{
    VMS_AUTO_VEC VMS_VEC(pid_t) pids = {0};
    VMS_EACH(member, &keeper->members) {
        bool may_be_out_of_reach = member->pid == keeper->plan->program && !keeper->is_detached;
        if (member->table < 0 && !may_be_out_of_reach)
            continue;
        if (member->table >= 0)
            vms_keeper_mark_detached(member->table);
        member->ended = true;
        vms_vec_push(&pids, member->pid);
    }
    keeper->is_detached = true;
    if (pids.count)
        add_member(keeper, keeper->plan->attachment->on_detach(keeper->plan->endpoint.name, pids.items, pids.count));
}

static void note_detached(struct keeper *keeper, int caller, uid_t user, pid_t pid)
{
    struct member *member = find_member(keeper, pid);
    if (member && (user == 0 || user == geteuid() || (member->table >= 0 && user == member->reply.user))) {
        release_member(keeper, member);
        if (pid == keeper->plan->program)
            detach_members(keeper);
    }
    vms_recorder_socket_send(caller, (struct vms_recorder_message){.verb = VMS_VERB_DETACHED}, -1);
}

static void hand_over(struct keeper *keeper, int caller, uid_t user, const struct vms_recorder_message *request)
{
    const struct member *member = find_table(keeper, request->value);
    member = member ? member : find_member(keeper, (pid_t)request->pid);
    if (!member || member->table < 0)
        vms_recorder_socket_send(caller, (struct vms_recorder_message){.verb = VMS_VERB_UNKNOWN}, -1);
    else if (user != 0 && user != member->reply.user)
        vms_recorder_socket_send(caller, (struct vms_recorder_message){.verb = VMS_VERB_DENIED}, -1);
    else
        vms_recorder_socket_send(caller, member->reply, member->table);
}

/* The caller's pids must be ours, since they end up in its snapshot. */
static void lend_right_to_trace(struct keeper *keeper, int caller, uid_t user,
                                const struct vms_recorder_message *request, int socket)
{
    const struct member *member = find_table(keeper, request->value);
    if (member && !member->ended && member->pid == (pid_t)request->pid && user == geteuid() &&
        user == member->reply.user)
        add_member(keeper, keeper->plan->on_inspection(member->pid, caller, socket));
}

static void serve(void *context, int caller)
{
    struct keeper *keeper = context;
    struct vms_recorder_message request;
    VMS_AUTO_CLOSE int fd = -1;
    pid_t pid;
    uid_t user;
    if (!vms_recorder_socket_receive(caller, &request, &fd) || !vms_recorder_socket_peer(caller, &pid, &user))
        return;
    bool descends = request.value == keeper->plan->endpoint.secret;
    if (request.verb == VMS_VERB_KEEP && descends && fd >= 0)
        keep(keeper, pid ? pid : (pid_t)request.pid, user, &request, &fd);
    else if (request.verb == VMS_VERB_FETCH)
        hand_over(keeper, caller, user, &request);
    else if (request.verb == VMS_VERB_DETACHED && keeper->plan->attachment)
        note_detached(keeper, caller, user, (pid_t)request.pid);
    else if (keeper->plan->attachment)
        return;
    else if (request.verb == VMS_VERB_JUDGE && descends && fd >= 0)
        vms_recorder_socket_send(caller,
                                 (struct vms_recorder_message){VMS_VERB_RESULT, .value = keeper->plan->judge(fd)}, -1);
    else if (request.verb == VMS_VERB_INSPECT && fd >= 0)
        lend_right_to_trace(keeper, caller, user, &request, fd);
    else if (request.verb == VMS_VERB_SNAPSHOT && descends && pid > 0)
        add_member(keeper, keeper->plan->on_request(keeper->plan,
                                                    &(struct vms_keeper_caller){caller, pid, user, request.text}));
}

/* Waits for anything to happen, and marks the members that have ended. False once there is nothing left to keep. */
static bool await_events(struct keeper *keeper)
{
    int timeout_ms = keeper->members.count ? -1 : LINGER_MS;
    keeper->polls.count = 0;
    VMS_EACH(member, &keeper->members) {
        vms_vec_push(&keeper->polls, (struct pollfd){.fd = member->ended ? -1 : member->watch, .events = POLLIN});
        if (member->watch < 0 && !member->ended)
            timeout_ms = CHECK_MS;
    }
    const struct vms_keeper_attachment *attachment = keeper->plan->attachment;
    if (attachment && keeper->members.count) {
        uint64_t now = vms_monotonic_ns();
        uint64_t left =
            keeper->is_detached ? LOOK_EVERY : attachment->deadline_ns - VMS_MIN(now, attachment->deadline_ns);
        timeout_ms = (int)(VMS_MIN(left, LOOK_EVERY) / VMS_MILLISECOND) + OVERDUE_MS;
    }
    vms_callers_watch(&keeper->callers, &keeper->polls);
    if (poll(keeper->polls.items, (nfds_t)keeper->polls.count, timeout_ms) == 0 && !keeper->members.count)
        return false;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    for (size_t i = 0; i < keeper->members.count; i++) {
        struct member *member = &keeper->members.items[i];
        member->ended |=
            member->watch < 0 ? kill(member->pid, 0) != 0 && errno == ESRCH : keeper->polls.items[i].revents != 0;
    }
    return true;
}

static bool is_running(struct keeper *keeper, pid_t pid)
{
    const struct member *member = find_member(keeper, pid);
    return member && !member->ended;
}

static bool is_recorded_for_us(const struct keeper *keeper, pid_t pid)
{
    struct vms_table_mapping mapping;
    if (vms_recorder_find_table_mapping(pid, &mapping))
        return mapping.socket_name == keeper->plan->endpoint.name;
    return errno != ENOENT;
}

/* A thread whose attacher was killed goes on alone, so the program gets some time to start its recording. */
static void follow_attachment(struct keeper *keeper)
{
    const struct vms_keeper_attachment *attachment = keeper->plan->attachment;
    uint64_t now = vms_monotonic_ns();
    struct member *program = find_member(keeper, keeper->plan->program);
    if (!keeper->attacher_has_ended && !is_running(keeper, attachment->attacher)) {
        keeper->attacher_has_ended = true;
        if (program)
            program->needed_until = now + LOOK_EVERY;
    }
    VMS_EACH(member, &keeper->members) {
        if (member->needed_until <= now) {
            member->ended |= !is_recorded_for_us(keeper, member->pid);
            member->needed_until = now + LOOK_EVERY;
        }
    }
    bool is_due = now >= attachment->deadline_ns &&
                  (keeper->attacher_has_ended || is_recorded_for_us(keeper, keeper->plan->program));
    if (keeper->is_detached || is_due || (attachment->ends_with_attacher && keeper->attacher_has_ended))
        detach_members(keeper);
}

/* It follows the callers, since a short-lived program may have ended before its table is received. */
static void release_ended(struct keeper *keeper)
{
    struct vms_keeper_plan *plan = keeper->plan;
    if (plan->attachment) {
        follow_attachment(keeper);
    } else if (!keeper->program_has_ended && !is_running(keeper, plan->program)) {
        keeper->program_has_ended = true;
        keeper->last_reader = plan->on_end(plan);
        add_member(keeper, keeper->last_reader);
    }
    bool is_wanted = is_running(keeper, keeper->last_reader);
    for (size_t i = keeper->members.count; i--;) {
        struct member *member = &keeper->members.items[i];
        if (member->ended && !(is_wanted && member->pid == plan->program))
            release_member(keeper, member);
    }
}

void vms_keeper_serve(struct vms_keeper_plan *plan)
{
    struct keeper keeper = {.plan = plan, .callers = {.listener = LISTENER}};
    vms_recorder_close_from(LISTENER + 1);
    vms_allow_many_descriptors();
    add_member(&keeper, plan->program);
    if (plan->attachment)
        add_member(&keeper, plan->attachment->attacher);
    do {
        vms_callers_serve(&keeper.callers, serve, &keeper);
        release_ended(&keeper);
    } while (await_events(&keeper));
    vms_recorder_socket_remove(plan->endpoint.name);
    vms_vec_deinit(&keeper.members);
    vms_callers_deinit(&keeper.callers);
    vms_vec_deinit(&keeper.polls);
}

void vms_keeper_tell_detached(uint64_t socket_name, pid_t pid)
{
    VMS_AUTO_CLOSE int keeper = vms_recorder_socket_connect(socket_name);
    struct vms_recorder_message message = {.verb = VMS_VERB_DETACHED, .pid = (uint32_t)pid};
    if (keeper >= 0)
        vms_recorder_socket_ask(keeper, message, ANSWER_MS, &message, NULL);
}

bool vms_keeper_fetch(uint64_t socket_name, pid_t pid, int *table, struct vms_error *err)
{
    return vms_keeper_fetch_described(socket_name, pid, table, &(struct vms_recorder_message){0}, err);
}

bool vms_keeper_fetch_described(uint64_t socket_name, pid_t pid, int *table, struct vms_recorder_message *reply,
                                struct vms_error *err)
{
    VMS_AUTO_CLOSE int keeper = vms_recorder_socket_connect(socket_name);
    return vms_keeper_fetch_over(keeper, pid, 0, table, reply, err);
}

bool vms_keeper_fetch_over(int keeper, pid_t pid, uint64_t inode, int *table, struct vms_recorder_message *reply,
                           struct vms_error *err)
{
    static const char hint[] = "start the program again; on Linux, a root agent also does without the keeper";
    *table = -1;
    if (keeper < 0)
        return vms_fail(err, VMS_ERR_UNREACHABLE, hint, "its recorder's keeper has ended or is out of reach");
    struct vms_recorder_message request = {.verb = VMS_VERB_FETCH, .value = inode, .pid = (uint32_t)pid};
    if (!vms_recorder_socket_ask(keeper, request, ANSWER_MS, reply, table))
        reply->verb = 0;
    if (reply->verb == VMS_VERB_TABLE && *table >= 0)
        return true;
    vms_close(table);
    if (reply->verb == VMS_VERB_DENIED)
        return vms_fail(err, VMS_ERR_DENIED, "run the agent as that user or as root",
                        "its recording belongs to another user");
    return vms_fail(err, VMS_ERR_UNREACHABLE, hint, "its recorder's keeper %s",
                    reply->verb == VMS_VERB_UNKNOWN ? "does not hold its table" : "does not answer");
}
