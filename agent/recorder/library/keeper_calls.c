#include "agent/recorder/library/keeper_calls.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "agent/recorder/abi/vmsnap.h"

enum { SNAPSHOT_MS = 2 * 60 * 1000, VERDICT_MS = 5000 };

static struct vms_keeper_endpoint endpoint;
static bool has_endpoint;

const struct vms_keeper_endpoint *vms_own_keeper(void)
{
    if (!has_endpoint)
        has_endpoint = vms_keeper_endpoint_from_environment(&endpoint);
    return has_endpoint ? &endpoint : NULL;
}

void vms_own_keeper_set(const struct vms_keeper_endpoint *keeper)
{
    endpoint = *keeper;
    has_endpoint = true;
}

bool vms_keeper_is_there(void)
{
    int connection = vms_recorder_socket_connect_to(endpoint.name, endpoint.user);
    if (connection >= 0)
        close(connection);
    return connection >= 0;
}

/* The connection queues, so the program does not wait for the keeper. */
void vms_keeper_give(int table, const void *mark, const char *name)
{
    int connection = vms_recorder_socket_connect_to(endpoint.name, endpoint.user);
    if (connection < 0)
        return;
    struct vms_recorder_message message = {
        .verb = VMS_VERB_KEEP, .value = endpoint.secret, .mark = (uintptr_t)mark, .pid = (uint32_t)getpid()};
    vms_recorder_message_set_text(&message, name);
    vms_recorder_socket_send(connection, message, table);
    close(connection);
}

enum vms_load_verdict vms_keeper_judge(int program)
{
    struct vms_recorder_message message = {.verb = VMS_VERB_JUDGE, .value = endpoint.secret};
    int connection = vms_recorder_socket_connect_to(endpoint.name, endpoint.user);
    if (connection < 0)
        return VMS_VERDICT_UNKNOWN;
    bool answered = vms_recorder_socket_send(connection, message, program) &&
                    vms_recorder_socket_await(connection, VERDICT_MS) &&
                    vms_recorder_socket_receive(connection, &message, NULL) && message.verb == VMS_VERB_RESULT;
    close(connection);
    return answered && message.value <= VMS_VERDICT_CANNOT_LOAD ? (enum vms_load_verdict)message.value
                                                                : VMS_VERDICT_UNKNOWN;
}

/* The reply's verb is 0 if there is none. */
static struct vms_recorder_message ask(uint64_t name, uid_t user, struct vms_recorder_message request, int timeout_ms)
{
    struct vms_recorder_message reply;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int connection = vms_recorder_socket_connect_to(name, user);
    if (connection < 0 || !vms_recorder_socket_ask(connection, request, timeout_ms, &reply, NULL))
        reply = (struct vms_recorder_message){0};
    if (connection >= 0)
        close(connection);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return reply;
}

__attribute__((visibility("default"))) enum vmsnap_result vmsnap_recorder_take_named_snapshot(const char *name);

/* The program itself connects to a daemon, which takes no one's word for who is asking. */
enum vmsnap_result vmsnap_recorder_take_named_snapshot(const char *name)
{
    if (!has_endpoint)
        return VMSNAP_NOT_RECORDED;
    struct vms_recorder_message request = {.verb = VMS_VERB_SNAPSHOT, .value = endpoint.secret};
    vms_recorder_message_set_text(&request, name);
    struct vms_recorder_message reply = ask(endpoint.name, endpoint.user, request, SNAPSHOT_MS);
    request.value = 0;
    if (reply.verb == VMS_VERB_ELSEWHERE)
        reply = ask(reply.value, reply.user, request, SNAPSHOT_MS);
    return reply.verb == VMS_VERB_RESULT && reply.value <= VMSNAP_FAILED ? (enum vmsnap_result)reply.value
                                                                         : VMSNAP_FAILED;
}
