#include "agent/recorder/keeper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/recorder/host.h"
#include "common/base/file.h"
#include "common/base/units.h"
#include "common/base/vec.h"

enum {
    LISTENER = 3,
    MOST_CALLERS = 256,
    /* A process may exit before the child that it has just started reports. */
    LINGER_MS = 1500,
    CHECK_MS = 500,
    ANSWER_MS = 10000,
};

struct ward {
    pid_t pid;
    uid_t user; /* when it gave its table */
    int table;  /* -1 until then */
    int ended;  /* -1 where the system cannot watch it */
};

struct keeper {
    struct vms_door door;
    VMS_VEC(struct ward) wards;
    VMS_VEC(int) callers; /* oldest first; -1 once served */
    VMS_VEC(struct pollfd) polls;
};

static struct ward *find_ward(struct keeper *keeper, pid_t pid)
{
    VMS_EACH(ward, &keeper->wards)
        if (ward->pid == pid)
            return ward;
    return NULL;
}

static void release_ward(struct keeper *keeper, struct ward *ward)
{
    vms_close(&ward->table);
    vms_close(&ward->ended);
    *ward = keeper->wards.items[--keeper->wards.count];
}

/* After exec, a process's new table replaces its old one. */
static void keep(struct keeper *keeper, pid_t pid, uid_t user, int *table)
{
    struct ward *old = find_ward(keeper, pid);
    if (old)
        release_ward(keeper, old);
    int ended = vms_recorder_watch_exit(pid);
    if (ended < 0 && errno == ESRCH)
        return;
    vms_vec_push(&keeper->wards, (struct ward){pid, user, *table, ended});
    *table = -1;
}

static void hand_over(struct keeper *keeper, int caller, uid_t user, uint64_t pid)
{
    const struct ward *ward = pid <= INT32_MAX ? find_ward(keeper, (pid_t)pid) : NULL;
    if (!ward || ward->table < 0)
        vms_door_send(caller, (struct vms_door_message){.verb = VMS_DOOR_UNKNOWN}, -1);
    else if (user != 0 && user != ward->user)
        vms_door_send(caller, (struct vms_door_message){.verb = VMS_DOOR_DENIED}, -1);
    else
        vms_door_send(caller, (struct vms_door_message){.verb = VMS_DOOR_TABLE}, ward->table);
}

static bool is_ready(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

static void serve(struct keeper *keeper, int caller)
{
    struct vms_door_message request;
    VMS_AUTO_CLOSE int table = -1;
    pid_t pid;
    uid_t user;
    if (!vms_door_receive(caller, &request, &table) || !vms_door_peer(caller, &pid, &user))
        return;
    if (request.verb == VMS_DOOR_KEEP && request.value == keeper->door.secret && table >= 0 && pid > 0)
        keep(keeper, pid, user, &table);
    else if (request.verb == VMS_DOOR_FETCH)
        hand_over(keeper, caller, user, request.pid);
}

/* In order of arrival, so that a table is here before anyone who saw it asks. Silent callers make way for new ones. */
static void serve_callers(struct keeper *keeper)
{
    size_t waiting = 0, count = keeper->callers.count;
    for (size_t i = 0; i < count; i++) {
        int caller = keeper->callers.items[i];
        bool ready = is_ready(caller, 0);
        if (ready)
            serve(keeper, caller);
        if (ready || count - i > MOST_CALLERS)
            close(caller);
        else
            keeper->callers.items[waiting++] = caller;
    }
    keeper->callers.count = waiting;
}

static void accept_callers(struct keeper *keeper)
{
    for (int i = 0; i < MOST_CALLERS; i++) {
        int caller = vms_door_accept(LISTENER);
        if (caller < 0 && (errno == EMFILE || errno == ENFILE))
            vms_sleep_ns(CHECK_MS * VMS_MILLISECOND); /* the listener stays ready, so this would spin */
        if (caller < 0)
            return;
        vms_vec_push(&keeper->callers, caller);
    }
}

/* Waits for anything to happen, and releases the wards that have ended. False once there is nothing left to keep. */
static bool await_events(struct keeper *keeper)
{
    int timeout_ms = keeper->wards.count ? -1 : LINGER_MS;
    keeper->polls.count = 0;
    VMS_EACH(ward, &keeper->wards) {
        vms_vec_push(&keeper->polls, (struct pollfd){.fd = ward->ended, .events = POLLIN});
        if (ward->ended < 0)
            timeout_ms = CHECK_MS;
    }
    VMS_EACH(caller, &keeper->callers)
        vms_vec_push(&keeper->polls, (struct pollfd){.fd = *caller, .events = POLLIN});
    vms_vec_push(&keeper->polls, (struct pollfd){.fd = LISTENER, .events = POLLIN});
    if (poll(keeper->polls.items, (nfds_t)keeper->polls.count, timeout_ms) == 0 && !keeper->wards.count)
        return false;
    for (size_t i = keeper->wards.count; i--;) {
        struct ward *ward = &keeper->wards.items[i];
        if (ward->ended < 0 ? kill(ward->pid, 0) != 0 && errno == ESRCH : keeper->polls.items[i].revents != 0)
            release_ward(keeper, ward);
    }
    return true;
}

static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

bool vms_keeper_serve(pid_t program, struct vms_error *err)
{
    struct keeper keeper = {0};
    if (!vms_door_from_environment(&keeper.door))
        return vms_fail(err, VMS_ERR_USAGE, "", "only `vmagent run` itself starts a keeper");
    vms_recorder_close_from(LISTENER + 1);
    allow_many_descriptors();
    keep(&keeper, program, 0, &(int){-1});
    while (await_events(&keeper)) {
        accept_callers(&keeper);
        serve_callers(&keeper);
    }
    vms_vec_deinit(&keeper.wards);
    vms_vec_deinit(&keeper.callers);
    vms_vec_deinit(&keeper.polls);
    return true;
}

bool vms_keeper_fetch(uint64_t door_name, pid_t pid, int *table, struct vms_error *err)
{
    static const char hint[] = "run the agent as root, which needs no keeper, or start the program again";
    struct vms_door_message reply = {0};
    VMS_AUTO_CLOSE int keeper = vms_door_connect(door_name);
    *table = -1;
    if (keeper < 0)
        return vms_fail(err, VMS_ERR_UNREACHABLE, hint, "its recorder's keeper has ended or is out of reach");
    if (!vms_door_send(keeper, (struct vms_door_message){.verb = VMS_DOOR_FETCH, .pid = (uint32_t)pid}, -1) ||
        !is_ready(keeper, ANSWER_MS) || !vms_door_receive(keeper, &reply, table))
        reply.verb = 0;
    if (reply.verb == VMS_DOOR_TABLE && *table >= 0)
        return true;
    vms_close(table);
    if (reply.verb == VMS_DOOR_DENIED)
        return vms_fail(err, VMS_ERR_DENIED, "run the agent as that user or as root",
                        "its recording belongs to another user");
    return vms_fail(err, VMS_ERR_UNREACHABLE, hint, "its recorder's keeper %s",
                    reply.verb == VMS_DOOR_UNKNOWN ? "does not hold its table" : "does not answer");
}
