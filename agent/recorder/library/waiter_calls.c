#include "agent/recorder/library/waiter_calls.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "agent/recorder/library/keeper_calls.h"
#include "agent/recorder/library/os.h"

enum { LONGEST_WAIT_MS = 10 * 60 * 1000, RETRY_MS = 5, WIPED_WORDS = 256 };

bool vms_searched_at_exit;
static pid_t giver; /* of the latest table; in a child, its parent until it gives its own */
static struct vms_tally *tally;
static bool missed_before_tally;

bool vms_waiter_exists(void)
{
    return vms_own_keeper() && vms_own_keeper()->waiter != VMS_WAITER_NONE;
}

void vms_waiter_count_unreported(void)
{
    if (tally)
        atomic_fetch_add(&tally->unreported, 1);
    else
        missed_before_tally = true;
}

/* A waiter that is behind makes new processes wait, so that it loses none. */
static int connect_to_waiter(const struct vms_keeper_endpoint *endpoint)
{
    for (int waited = 0;; waited += RETRY_MS) {
        int connection = vms_recorder_socket_connect_to(endpoint->name | VMS_SOCKET_NO_KEEPER, endpoint->user);
        if (connection >= 0 || errno != EAGAIN || waited >= LONGEST_WAIT_MS)
            return connection;
        poll(NULL, 0, RETRY_MS);
    }
}

static bool deliver(const struct vms_keeper_endpoint *endpoint, struct vms_recorder_message *message, int table)
{
    int connection = connect_to_waiter(endpoint);
    if (connection < 0)
        return false;
    pid_t self = getpid();
    message->value = endpoint->secret;
    message->pid = (uint32_t)self;
    bool sent = vms_recorder_socket_send(connection, *message, table);
    bool is_ending = message->verb == VMS_VERB_EXITING || message->verb == VMS_VERB_EXECUTING;
    if (sent && is_ending && endpoint->waiter == VMS_WAITER_SEARCHES && self == giver)
        vms_recorder_socket_await(connection, LONGEST_WAIT_MS);
    close(connection);
    return sent;
}

/* Of a path that does not fit, the end says most. */
__attribute__((noinline)) static bool tell(enum vms_recorder_verb verb, uint64_t mark, pid_t child, const char *text,
                                           int table)
{
    struct vms_recorder_message message = {.verb = verb, .mark = mark, .user = (uint32_t)child};
    size_t length = strlen(text);
    vms_recorder_message_set_text(&message,
                                  length < sizeof message.text ? text : text + length - (sizeof message.text - 1));
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool sent = deliver(vms_own_keeper(), &message, table);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return sent;
}

void vms_waiter_give(int table, const char *name)
{
    if (!vms_waiter_exists())
        return;
    if (!tell(giver ? VMS_VERB_FORKED : VMS_VERB_STARTED, (uint64_t)(giver ? giver : getppid()), 0, name, table))
        vms_waiter_count_unreported();
    giver = getpid();
}

/* Zeroes the stack just below the caller's frame. */
__attribute__((noinline)) static void wipe_dead_stack(void)
{
    volatile uintptr_t words[WIPED_WORDS];
    for (size_t i = 0; i < WIPED_WORDS; i++)
        words[i] = 0;
    (void)words;
}

/* The gaps in the frames of the wait would keep old copies of pointers, and with them the blocks that were lost last.
 */
void vms_waiter_tell_exit(void)
{
    if (!vms_searched_at_exit)
        return;
    wipe_dead_stack();
    tell(VMS_VERB_EXITING, 0, 0, "", -1);
}

/* Even without an obstacle, a failure to tell shows that the new program will not reach the waiter either. */
void vms_waiter_tell_exec(const char *path, enum vms_obstacle obstacle)
{
    if (vms_waiter_exists() && !tell(VMS_VERB_EXECUTING, obstacle, 0, path, -1))
        vms_waiter_count_unreported();
}

void vms_waiter_tell_exec_failed(enum vms_obstacle obstacle)
{
    if (vms_waiter_exists())
        tell(VMS_VERB_EXEC_FAILED, obstacle, 0, "", -1);
}

void vms_waiter_tell_spawn(pid_t child, const char *path, enum vms_obstacle obstacle)
{
    if (vms_waiter_exists() && !tell(VMS_VERB_SPAWNED, obstacle, child, path, -1))
        vms_waiter_count_unreported();
}

static void at_exit(void *unused)
{
    (void)unused;
    vms_waiter_tell_exit();
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the C++ ABI's
int __cxa_atexit(void (*function)(void *), void *argument, void *library);

/* A handler that belongs to no library runs after the destructors of all, where one from atexit would run with ours. */
__attribute__((constructor)) static void on_load(void)
{
    if (!vms_waiter_exists())
        return;
    int saved_errno = errno;
    tally = vms_recorder_socket_may_call() ? vms_tally_attach(vms_own_keeper()) : NULL;
    if (missed_before_tally)
        vms_waiter_count_unreported();
    vms_searched_at_exit = vms_own_keeper()->waiter == VMS_WAITER_SEARCHES;
    if (vms_searched_at_exit)
        __cxa_atexit(at_exit, NULL, NULL);
    errno = saved_errno;
}
