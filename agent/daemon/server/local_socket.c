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

/* Each user has one capture at a time, so that one whose process hangs holds up nobody else. */
enum { MOST_SILENT_CALLERS = 16, MOST_REQUESTS = 24, MOST_CAPTURES = 4, THREAD_STACK_SIZE = 512 << 10 };

struct account {
    uid_t user;
    struct vms_allowance allowance;
    int requests;
    bool capturing;
};

struct vms_program_door {
    const char *state_folder;
    uint64_t name;
    int listener, stop[2];
    pthread_t thread;
    pthread_mutex_t lock; /* over the rest */
    pthread_cond_t changed;
    VMS_VEC(struct account) accounts;
    int requests, captures;
};

struct errand {
    struct vms_program_door *door;
    int connection;
    struct vms_program_request request;
};

/* FNV-1a. Programs and daemons of different versions must agree on it. */
uint64_t vms_program_door_name(const char *state_folder)
{
    VMS_AUTO_FREE char *real = realpath(state_folder, NULL);
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (const char *at = real ? real : state_folder; *at; at++)
        hash = (hash ^ (uint8_t)*at) * UINT64_C(0x100000001b3);
    return hash | VMS_DOOR_NO_KEEPER;
}

/* It moves when another is added. One that is idle and has all its allowance again is given to the next user. */
static struct account *account_of(struct vms_program_door *door, uid_t user)
{
    struct account *unused = NULL;
    VMS_EACH(account, &door->accounts) {
        if (account->user == user)
            return account;
        if (!account->requests && account->allowance.full_at_ns <= vms_monotonic_ns())
            unused = account;
    }
    if (!unused) {
        vms_vec_push(&door->accounts, (struct account){0});
        unused = &door->accounts.items[door->accounts.count - 1];
    }
    unused->user = user;
    return unused;
}

static enum vmsnap_result admit(struct vms_program_door *door, const struct vms_program_request *request)
{
    pthread_mutex_lock(&door->lock);
    struct account *account = account_of(door, request->user);
    enum vmsnap_result result = door->requests < MOST_REQUESTS && account->requests < VMS_REQUESTS_IN_A_ROW
                                    ? vms_program_request_admit(request->name, &account->allowance, vms_monotonic_ns())
                                    : VMSNAP_TOO_OFTEN;
    door->requests += result == VMSNAP_STORED;
    account->requests += result == VMSNAP_STORED;
    pthread_mutex_unlock(&door->lock);
    return result;
}

static void await_turn(struct vms_program_door *door, uid_t user)
{
    pthread_mutex_lock(&door->lock);
    while (door->captures >= MOST_CAPTURES || account_of(door, user)->capturing)
        pthread_cond_wait(&door->changed, &door->lock);
    door->captures++;
    account_of(door, user)->capturing = true;
    pthread_mutex_unlock(&door->lock);
}

static void finish(struct errand *errand, bool had_turn)
{
    struct vms_program_door *door = errand->door;
    uid_t user = errand->request.user;
    close(errand->connection);
    free(errand);
    pthread_mutex_lock(&door->lock);
    struct account *account = account_of(door, user);
    account->capturing &= !had_turn;
    door->captures -= had_turn;
    account->requests--;
    door->requests--;
    pthread_cond_broadcast(&door->changed);
    pthread_mutex_unlock(&door->lock);
}

/* A caller says nothing after its request, so a connection that is ready has been closed. */
static bool is_still_wanted(void *context, const Vms__Progress *progress, struct vms_error *err)
{
    (void)progress;
    struct errand *errand = context;
    struct pollfd polls[] = {{.fd = errand->door->stop[0], .events = POLLIN},
                             {.fd = errand->connection, .events = POLLIN}};
    return poll(polls, VMS_COUNT(polls), 0) <= 0 ||
           vms_fail(err, VMS_ERR_GONE, "ask again", "%s",
                    polls[0].revents ? "the daemon is stopping" : "the program did not wait for it");
}

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    const struct vms_program_request *request = &errand->request;
    struct vms_error err = {0};
    uint64_t id = 0;
    await_turn(errand->door, request->user);
    bool stored = is_still_wanted(errand, NULL, &err) &&
                  vms_program_snapshot_store(errand->door->state_folder, request, is_still_wanted, errand, &id, &err);
    if (stored)
        vms_log("process %d of user %u took snapshot %" PRIu64 " (%s) of itself", request->pid, request->user, id,
                request->name);
    else
        vms_log("process %d of user %u got %s for its snapshot %s: %s", request->pid, request->user,
                vms_code_name(err.code), request->name, err.message);
    /* The message may tell of the store, which the caller has no right to see. */
    vms_program_request_answer(errand->connection, stored ? VMSNAP_STORED : VMSNAP_FAILED,
                               stored ? NULL : vms_code_name(err.code));
    finish(errand, true);
    return NULL;
}

static void start_errand(struct errand *errand)
{
    pthread_attr_t detached;
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&detached, THREAD_STACK_SIZE);
    pthread_t thread;
    if (pthread_create(&thread, &detached, run_errand, errand) != 0)
        finish(errand, false);
    pthread_attr_destroy(&detached);
}

/* A live process is the one that the kernel names, whatever the message says. */
static bool read_request(int connection, struct vms_program_request *request)
{
    struct vms_door_message message;
    if (!vms_door_receive(connection, &message, NULL) || !vms_door_peer(connection, &request->pid, &request->user))
        return false;
    memcpy(request->name, message.text, sizeof request->name);
    if (message.verb == VMS_DOOR_LAST_HEAP) {
        request->keeper = message.value;
        request->pid = (pid_t)message.pid;
    }
    bool is_known = message.verb == VMS_DOOR_SNAPSHOT || (request->keeper && !(request->keeper & VMS_DOOR_NO_KEEPER));
    return is_known && request->pid > 0 && (geteuid() == 0 || request->user == geteuid());
}

/* Takes the connection. Refusals are not logged, since a loop could fill the disk with them. */
static void serve(struct vms_program_door *door, int connection)
{
    struct vms_program_request request = {0};
    enum vmsnap_result result = read_request(connection, &request) ? admit(door, &request) : VMSNAP_FAILED;
    if (result == VMSNAP_STORED) {
        struct errand *errand = vms_alloc(1, sizeof *errand);
        *errand = (struct errand){door, connection, request};
        start_errand(errand);
    } else {
        vms_program_request_answer(connection, result, NULL);
        close(connection);
    }
}

static void *answer_callers(void *argument)
{
    enum { STOP, LISTENER, FIRST_CALLER };
    struct vms_program_door *door = argument;
    struct pollfd polls[FIRST_CALLER + MOST_SILENT_CALLERS];
    for (size_t i = 0; i < VMS_COUNT(polls); i++)
        polls[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    polls[STOP].fd = door->stop[0];
    polls[LISTENER].fd = door->listener;
    for (size_t accepted = 0; poll(polls, VMS_COUNT(polls), -1) < 0 || !polls[STOP].revents;) {
        for (size_t i = FIRST_CALLER; i < VMS_COUNT(polls); i++) {
            if (polls[i].fd >= 0 && polls[i].revents) {
                serve(door, polls[i].fd);
                polls[i].fd = -1;
            }
        }
        int caller = vms_door_accept(door->listener);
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

static void destroy(struct vms_program_door *door)
{
    if (door->listener >= 0)
        vms_door_remove(door->name);
    vms_close(&door->listener);
    vms_close(&door->stop[0]);
    vms_close(&door->stop[1]);
    pthread_cond_destroy(&door->changed);
    pthread_mutex_destroy(&door->lock);
    vms_vec_deinit(&door->accounts);
    free(door);
}

struct vms_program_door *vms_program_door_open(const char *state_folder)
{
    struct vms_program_door *door = vms_alloc(1, sizeof *door);
    *door = (struct vms_program_door){state_folder, vms_program_door_name(state_folder), .stop = {-1, -1}};
    pthread_mutex_init(&door->lock, NULL);
    pthread_cond_init(&door->changed, NULL);
    door->listener = vms_door_listen(door->name);
    if (door->listener >= 0 && vms_os_socket_pair(door->stop)) {
        errno = pthread_create(&door->thread, NULL, answer_callers, door);
        if (!errno)
            return door;
    }
    vms_log("programs cannot ask this daemon for snapshots, since its local socket did not open: %s", strerror(errno));
    destroy(door);
    return NULL;
}

void vms_program_door_close(struct vms_program_door *door)
{
    if (!door)
        return;
    vms_close(&door->stop[1]);
    pthread_join(door->thread, NULL);
    pthread_mutex_lock(&door->lock);
    while (door->requests)
        pthread_cond_wait(&door->changed, &door->lock);
    pthread_mutex_unlock(&door->lock);
    destroy(door);
}
