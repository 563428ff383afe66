#include "agent/broker/inspection.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "agent/broker/table.h"
#include "agent/broker/tasks.h"
#include "agent/platform/privileges.h"
#include "agent/recorder/abi/socket.h"
#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/thread.h"
#include "common/net/connection.h"
#include "common/snapshot/sampling.h"

enum { ANSWER_MS = 10000, LONGEST_SECONDS = 24 * 60 * 60 };

/* Returns the connection to the keeper's child, or NULL. That lives only as long as *socket stays open. */
static struct vms_connection *call_keeper(pid_t pid, int *endpoint)
{
    struct vms_table_mapping table_mapping;
    int pair[2];
    if (!vms_recorder_await_table_mapping(pid, &table_mapping) ||
        (*endpoint = vms_recorder_socket_connect_to(table_mapping.socket_name, geteuid())) < 0 ||
        !vms_os_socket_pair(pair))
        return NULL;
    struct vms_recorder_message message = {
        .verb = VMS_VERB_INSPECT, .value = table_mapping.inode, .pid = (uint32_t)pid};
    bool agrees = vms_recorder_socket_send(*endpoint, message, pair[1]) &&
                  vms_recorder_socket_await(*endpoint, ANSWER_MS) &&
                  vms_recorder_socket_receive(*endpoint, &message, NULL) && message.verb == VMS_VERB_INSPECT;
    close(pair[1]);
    if (agrees)
        return vms_connection_over_socket(pair[0]);
    close(pair[0]);
    return NULL;
}

static bool fail_lost(struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_SNAPSHOT_FAILED, "try again, or take the snapshot as root",
                    "the process that its recorder's keeper started to trace it has died");
}

static bool converse(struct vms_connection *child, const Vms__Inspection *request, struct vms_record_sink *out,
                     struct vms_error *err)
{
    struct vms_reply_handler handler = {.batches = out};
    if (!vms_connection_send(child, request, err))
        return fail_lost(err);
    for (bool done = false; !done;) {
        struct vms_record record;
        if (!vms_connection_receive(child, VMS_NO_TIMEOUT, &record, err))
            return fail_lost(err);
        if (!vms_reply_dispatch(&record, &handler, &done, err))
            return false;
    }
    return true;
}

enum vms_inspection_outcome vms_inspection_ask(pid_t pid, const Vms__Inspection *request, struct vms_record_sink *out,
                                               struct vms_error *err)
{
    VMS_AUTO_CLOSE int endpoint = -1;
    VMS_SCOPED(vms_connection_release) struct vms_connection *child = call_keeper(pid, &endpoint);
    if (!child)
        return VMS_NOT_INSPECTED;
    return converse(child, request, out, err) ? VMS_INSPECTED : VMS_INSPECTION_FAILED;
}

/* SIGTERM waits while a thread's system call is interrupted and not yet repaired. */
static void *end_with_caller(void *caller)
{
    while (poll(&(struct pollfd){.fd = (int)(intptr_t)caller, .events = POLLIN}, 1, -1) <= 0)
        continue;
    kill(getpid(), SIGTERM);
    return NULL;
}

static bool watch_caller(int caller, struct vms_error *err)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &former);
    bool started = vms_thread_detach(end_with_caller, (void *)(intptr_t)caller, err);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return started;
}

struct answer {
    struct vms_record_sink batches;
    struct vms_connection *asker;
};

static bool send_batch(struct vms_record_sink *sink, const struct vms_record *record, struct vms_error *err)
{
    return vms_connection_send_record(((struct answer *)sink)->asker, record, err);
}

static bool inspect(pid_t pid, vms_work *work, struct answer *answer, struct vms_error *err)
{
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    struct vms_record record;
    const Vms__Inspection *request;
    if (!vms_connection_receive(answer->asker, VMS_PEER_TIMEOUT, &record, err) ||
        !vms_record_message(&record, &vms__inspection__descriptor, &arena, &request, err))
        return false;
    if (!request->header || request->header->with_contents)
        return vms_fail(err, VMS_ERR_DENIED, "take the snapshot as root", "a keeper gives out no contents");
    uint64_t timeout_ns = VMS_MIN(request->timeout_ns, LONGEST_SECONDS * VMS_SECOND);
    alarm((unsigned)(timeout_ns / VMS_SECOND) + 1);

    Vms__CaptureSelected job = VMS__CAPTURE_SELECTED__INIT;
    job.header = request->header;
    job.sample = request->sample;
    VMS_SET(&job, find_leaks, !request->sample);
    Vms__ProcessInfo *info;
    if ((job.sample && !vms_sampling_check(&(struct vms_sampling){job.sample->duration_ns, job.sample->every_ns},
                                           VMS_ERR_INVALID, err)) ||
        !vms_platform_describe(pid, false, &arena, &info, err))
        return false;
    struct vms_task_setting setting = {work, &job, .timeout_ns = timeout_ns, .arena = &arena};
    Vms__Task task = vms_task_init(&setting, VMS__TASK__KIND__LIVE);
    VMS_SET(&task, with_shares, request->with_shares);
    VMS_SCOPED(vms_broker_stop) struct vms_broker broker = {0};
    return vms_task_capture(&broker, &setting, task, info->process, &answer->batches, NULL, err);
}

void vms_inspection_serve(pid_t pid, int caller, int socket, vms_work *work)
{
    VMS_SCOPED(vms_connection_release) struct vms_connection *asker = vms_connection_over_socket(socket);
    struct vms_error err = {0};
    /* The user's other processes are not to see our descriptors, nor a core file what we have read. */
    if (!vms_platform_forbid_inspection() || !watch_caller(caller, &err) ||
        !vms_recorder_socket_send(caller, (struct vms_recorder_message){.verb = VMS_VERB_INSPECT}, -1))
        return;
    if (inspect(pid, work, &(struct answer){{send_batch}, asker}, &err))
        vms_connection_send_reply(asker, VMS__REPLY__KIND_DONE, &(Vms__Done)VMS__DONE__INIT, &err);
    else
        vms_connection_send_error(asker, &err, &(struct vms_error){0});
}
