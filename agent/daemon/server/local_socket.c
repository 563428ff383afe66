#include "agent/daemon/server/local_socket.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "agent/daemon/jobs/program_snapshot.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/os.h"
#include "common/base/vec.h"

/* Each user has one capture at a time, so that one whose process hangs holds up nobody else. */
enum { MOST_SILENT_CALLERS = 16, MOST_REQUESTS = 24, MOST_CAPTURES = 4, THREAD_STACK_SIZE = 512 << 10 };

struct account {
    uid_t user;
    struct vms_rate_limit rate_limit;
    int requests;
    bool capturing;
};

struct vms_local_socket {
    const char *state_folder;
    uint64_t name;
    int listener, stop[2];
    pthread_t thread;
    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t changed;
    VMS_VEC(struct account) accounts;
    int requests, captures;
};

struct task {
    struct vms_local_socket *endpoint;
    int connection;
    struct vms_program_request request;
};

/* FNV-1a. Programs and daemons of different versions must agree on it. */
uint64_t vms_local_socket_name(const char *state_folder)
{
    VMS_AUTO_FREE char *real = realpath(state_folder, NULL);
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (const char *at = real ? real : state_folder; *at; at++)
        hash = (hash ^ (uint8_t)*at) * UINT64_C(0x100000001b3);
    return hash | VMS_SOCKET_NO_KEEPER;
}

/* It moves when another is added. One that is idle and has its whole rate limit again is given to the next user. */
static struct account *account_of(struct vms_local_socket *endpoint, uid_t user)
{
    struct account *unused = NULL;
    VMS_EACH(account, &endpoint->accounts) {
        if (account->user == user)
            return account;
        if (!account->requests && account->rate_limit.full_at_ns <= vms_monotonic_ns())
            unused = account;
    }
    if (!unused) {
        vms_vec_push(&endpoint->accounts, (struct account){0});
        unused = &endpoint->accounts.items[endpoint->accounts.count - 1];
    }
    unused->user = user;
    return unused;
}

static enum vmsnap_result accept_request(struct vms_local_socket *endpoint, const struct vms_program_request *request)
{
    pthread_mutex_lock(&endpoint->lock);
    struct account *account = account_of(endpoint, request->user);
    enum vmsnap_result result = endpoint->requests < MOST_REQUESTS && account->requests < VMS_REQUESTS_IN_A_ROW
                                    ? vms_program_request_check(request->name, &account->rate_limit, vms_monotonic_ns())
                                    : VMSNAP_TOO_OFTEN;
    endpoint->requests += result == VMSNAP_STORED;
    account->requests += result == VMSNAP_STORED;
    pthread_mutex_unlock(&endpoint->lock);
    return result;
}

static void await_turn(struct vms_local_socket *endpoint, uid_t user)
{
    pthread_mutex_lock(&endpoint->lock);
    while (endpoint->captures >= MOST_CAPTURES || account_of(endpoint, user)->capturing)
        pthread_cond_wait(&endpoint->changed, &endpoint->lock);
    endpoint->captures++;
    account_of(endpoint, user)->capturing = true;
    pthread_mutex_unlock(&endpoint->lock);
}

static void finish(struct task *task, bool had_turn)
{
    struct vms_local_socket *endpoint = task->endpoint;
    uid_t user = task->request.user;
    close(task->connection);
    free(task);
    pthread_mutex_lock(&endpoint->lock);
    struct account *account = account_of(endpoint, user);
    account->capturing &= !had_turn;
    endpoint->captures -= had_turn;
    account->requests--;
    endpoint->requests--;
    pthread_cond_broadcast(&endpoint->changed);
    pthread_mutex_unlock(&endpoint->lock);
}

/* A caller says nothing after its request, so a connection that is ready has been closed. */
static bool is_still_wanted(void *context, const Vms__Progress *progress, struct vms_error *err)
{
    (void)progress;
    struct task *task = context;
    struct pollfd polls[] = {{.fd = task->endpoint->stop[0], .events = POLLIN},
                             {.fd = task->connection, .events = POLLIN}};
    return poll(polls, VMS_COUNT(polls), 0) <= 0 ||
           vms_fail(err, VMS_ERR_GONE, "ask again", "%s",
                    polls[0].revents ? "the daemon is stopping" : "the program did not wait for it");
}

static void *run_task(void *argument)
{
    struct task *task = argument;
    const struct vms_program_request *request = &task->request;
    struct vms_error err = {0};
    uint64_t id = 0;
    await_turn(task->endpoint, request->user);
    bool stored = is_still_wanted(task, NULL, &err) &&
                  vms_program_snapshot_store(task->endpoint->state_folder, request, is_still_wanted, task, &id, &err);
    if (stored)
        vms_log("process %d of user %u took snapshot %" PRIu64 " (%s) of itself", request->pid, request->user, id,
                request->name);
    else
        vms_log("process %d of user %u got %s for its snapshot %s: %s", request->pid, request->user,
                vms_code_name(err.code), request->name, err.message);
    /* The message may tell of the store, which the caller has no right to see. */
    vms_program_request_answer(task->connection, stored ? VMSNAP_STORED : VMSNAP_FAILED,
                               stored ? NULL : vms_code_name(err.code));
    finish(task, true);
    return NULL;
}

static void start_task(struct task *task)
{
    pthread_attr_t detached;
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&detached, THREAD_STACK_SIZE);
    pthread_t thread;
    if (pthread_create(&thread, &detached, run_task, task) != 0)
        finish(task, false);
    pthread_attr_destroy(&detached);
}

/* A live process is the one that the kernel names, whatever the message says. */
static bool read_request(int connection, struct vms_program_request *request)
{
    struct vms_recorder_message message;
    if (!vms_recorder_socket_receive(connection, &message, NULL) ||
        !vms_recorder_socket_peer(connection, &request->pid, &request->user))
        return false;
    memcpy(request->name, message.text, sizeof request->name);
    if (message.verb == VMS_VERB_LAST_HEAP) {
        request->keeper = message.value;
        request->pid = (pid_t)message.pid;
    }
    bool is_known = message.verb == VMS_VERB_SNAPSHOT || (request->keeper && !(request->keeper & VMS_SOCKET_NO_KEEPER));
    return is_known && request->pid > 0 && (geteuid() == 0 || request->user == geteuid());
}

/* Takes the connection. Refusals are not logged, since a loop could fill the disk with them. */
static void serve(struct vms_local_socket *endpoint, int connection)
{
    struct vms_program_request request = {0};
    enum vmsnap_result result = read_request(connection, &request) ? accept_request(endpoint, &request) : VMSNAP_FAILED;
    if (result == VMSNAP_STORED) {
        struct task *task = vms_alloc(1, sizeof *task);
        *task = (struct task){endpoint, connection, request};
        start_task(task);
    } else {
        vms_program_request_answer(connection, result, NULL);
        close(connection);
    }
}

static void *answer_callers(void *argument)
{
    enum { STOP, LISTENER, FIRST_CALLER };
    struct vms_local_socket *endpoint = argument;
    struct pollfd polls[FIRST_CALLER + MOST_SILENT_CALLERS];
    for (size_t i = 0; i < VMS_COUNT(polls); i++)
        polls[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    polls[STOP].fd = endpoint->stop[0];
    polls[LISTENER].fd = endpoint->listener;
    for (size_t accepted = 0; poll(polls, VMS_COUNT(polls), -1) < 0 || !polls[STOP].revents;) {
        for (size_t i = FIRST_CALLER; i < VMS_COUNT(polls); i++) {
            if (polls[i].fd >= 0 && polls[i].revents) {
                serve(endpoint, polls[i].fd);
                polls[i].fd = -1;
            }
        }
        int caller = vms_recorder_socket_accept(endpoint->listener);
        if (caller >= 0) {
            /* One that has stayed silent while so many others called makes way. */
            struct pollfd *place = &polls[FIRST_CALLER + accepted++ % MOST_SILENT_CALLERS];
            vms_close(&place->fd);
            *place = (struct pollfd){.fd = caller, .events = POLLIN};
        } else if (errno == EMFILE || errno == ENFILE) {
            vms_sleep_ns(100 * VMS_MILLISECOND); /* the listener stays ready, so this would spin */
        }
    }
    for (size_t i = FIRST_CALLER; i < VMS_COUNT(polls); i++)
        vms_close(&polls[i].fd);
    return NULL;
}

static void destroy(struct vms_local_socket *endpoint)
{
    if (endpoint->listener >= 0)
        vms_recorder_socket_remove(endpoint->name);
    vms_close(&endpoint->listener);
    vms_close(&endpoint->stop[0]);
    vms_close(&endpoint->stop[1]);
    pthread_cond_destroy(&endpoint->changed);
    pthread_mutex_destroy(&endpoint->lock);
    vms_vec_deinit(&endpoint->accounts);
    free(endpoint);
}

struct vms_local_socket *vms_local_socket_open(const char *state_folder)
{
    struct vms_local_socket *endpoint = vms_alloc(1, sizeof *endpoint);
    *endpoint = (struct vms_local_socket){state_folder, vms_local_socket_name(state_folder), .stop = {-1, -1}};
    pthread_mutex_init(&endpoint->lock, NULL);
    pthread_cond_init(&endpoint->changed, NULL);
    endpoint->listener = vms_recorder_socket_listen(endpoint->name);
    if (endpoint->listener >= 0 && vms_os_socket_pair(endpoint->stop)) {
        errno = pthread_create(&endpoint->thread, NULL, answer_callers, endpoint);
        if (!errno)
            return endpoint;
    }
    vms_log("programs cannot ask this daemon for snapshots, since its local socket did not open: %s", strerror(errno));
    destroy(endpoint);
    return NULL;
}

void vms_local_socket_close(struct vms_local_socket *endpoint)
{
    if (!endpoint)
        return;
    vms_close(&endpoint->stop[1]);
    pthread_join(endpoint->thread, NULL);
    pthread_mutex_lock(&endpoint->lock);
    while (endpoint->requests)
        pthread_cond_wait(&endpoint->changed, &endpoint->lock);
    pthread_mutex_unlock(&endpoint->lock);
    destroy(endpoint);
}
