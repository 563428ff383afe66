#include "agent/broker/broker.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "agent/broker/children.h"
#include "agent/platform/privileges.h"
#include "common/base/file.h"

/* An answer is a summary, or a byte for each process. */
enum { LONGEST_CALL = 16 << 20 };

static bool send_batch(struct vms_record_sink *sink, const struct vms_record *batch, struct vms_error *err)
{
    (void)sink, (void)err;
    vms_broker_tell((struct vms_broker_call){VMS_BROKER_BATCH, batch->size, {batch->part, batch->last}}, batch->data,
                    -1);
    return true;
}

static void be_worker(int socket, void *context)
{
    const struct vms_broker *broker = context;
    struct vms_record_sink batches = {send_batch};
    struct vms_error err = {0};
    vms_broker_calls_begin(vms_child_keep_only(socket));
    bool is_confined = vms_sandbox_enter(&err), worked = true;
    for (struct vms_buffer answer = {0}, bytes = {0};;) {
        VMS_AUTO_CLOSE int fd = -1;
        struct vms_broker_call finish = {VMS_BROKER_FINISH, worked ? answer.size : sizeof err, {worked}};
        struct vms_broker_reply next = vms_broker_ask(finish, worked ? (void *)answer.data : &err, -1, &fd);
        answer.size = bytes.size = 0;
        vms_broker_read(vms_buffer_extend(&bytes, next.size), next.size);
        struct vms_task task = {bytes.data, bytes.size, fd, (uint64_t)next.result};
        alarm(task.timeout_ns ? (unsigned)(task.timeout_ns / VMS_SECOND) + 1 : 0);
        worked = is_confined && broker->work(broker->context, &task, &batches, &answer, &err);
        alarm(0);
    }
}

static bool reply(const struct vms_broker *broker, int64_t result, const void *bytes, size_t size, int fd)
{
    return vms_socket_send(broker->worker.socket, &(struct vms_broker_reply){result, size},
                           sizeof(struct vms_broker_reply), fd) &&
           vms_socket_send(broker->worker.socket, bytes, size, -1);
}

static bool receive(const struct vms_broker *broker, struct vms_broker_call *call, struct vms_buffer *bytes, int *fd)
{
    int socket = broker->worker.socket;
    bytes->size = 0;
    return vms_socket_receive(socket, call, sizeof *call, fd, VMS_NO_DEADLINE) && call->size <= LONGEST_CALL &&
           vms_socket_receive(socket, vms_buffer_extend(bytes, call->size), call->size, NULL, VMS_NO_DEADLINE);
}

static bool answer_call(struct vms_broker *broker, const struct vms_broker_call *call, struct vms_buffer *bytes, int fd)
{
    VMS_SCOPED(vms_grant_answer_deinit) struct vms_grant_answer answer = {.fd = -1};
    return broker->grant && vms_grant_answer(broker->grant, call, vms_buffer_text(bytes), fd, &answer) &&
           reply(broker, answer.result, answer.bytes.data, answer.bytes.size, answer.fd);
}

static bool fail_died(struct vms_broker *broker, struct vms_error *err)
{
    int status = vms_child_kill(&broker->worker);
    if (status == 128 + SIGALRM)
        return vms_fail(err, VMS_ERR_SNAPSHOT_FAILED,
                        "if the process is only large, raise capture-timeout in vmagent.conf",
                        "the agent's worker was stopped at its time limit");
    return vms_fail(err, VMS_ERR_SNAPSHOT_FAILED, "the process is unharmed; look in the agent's log, and try again",
                    "the agent's worker died (%s %d)", status > 128 ? "signal" : "status", status % 128);
}

static bool finish(const struct vms_broker_call *call, const struct vms_buffer *bytes, struct vms_buffer *answer,
                   struct vms_error *err)
{
    if (!call->values[0]) {
        memcpy(err, bytes->data, VMS_MIN(bytes->size, sizeof *err));
        vms_error_sanitize(err);
    } else if (answer) {
        answer->size = 0;
        vms_buffer_append(answer, bytes->data, bytes->size);
    }
    return call->values[0] != 0;
}

static bool serve(struct vms_broker *broker, struct vms_record_sink *batches, struct vms_buffer *answer,
                  struct vms_error *err)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer bytes = {0};
    for (struct vms_broker_call call;;) {
        VMS_AUTO_CLOSE int fd = -1;
        if (!receive(broker, &call, &bytes, &fd))
            return fail_died(broker, err);
        if (call.verb == VMS_BROKER_FINISH)
            return finish(&call, &bytes, answer, err);
        if (call.verb != VMS_BROKER_BATCH) {
            if (!answer_call(broker, &call, &bytes, fd))
                return fail_died(broker, err);
            continue;
        }
        struct vms_record batch = {VMS_RECORD_BATCH, (uint8_t)call.values[0], call.values[1], bytes.data, bytes.size};
        if (!batches || batch.size > VMS_RECORD_LIMIT)
            return fail_died(broker, err);
        if (!batches->put(batches, &batch, err)) {
            vms_child_kill(&broker->worker);
            return false;
        }
    }
}

bool vms_broker_allow(struct vms_broker *broker, struct vms_scope scope, struct vms_error *err)
{
    vms_grant_destroy(broker->grant);
    broker->grant = NULL;
    return vms_grant_create(scope, &broker->grant, err);
}

bool vms_broker_run(struct vms_broker *broker, struct vms_task task, struct vms_record_sink *batches,
                    struct vms_buffer *answer, struct vms_error *err)
{
    /* A new worker first says that it is ready. */
    if (!broker->worker.pid &&
        (!vms_child_start(&broker->worker, be_worker, broker, err) || !serve(broker, NULL, NULL, err)))
        return false;
    bool worked = reply(broker, (int64_t)task.timeout_ns, task.bytes, task.size, task.fd)
                      ? serve(broker, batches, answer, err)
                      : fail_died(broker, err);
    vms_grant_release_threads(broker->grant);
    return worked;
}

void vms_broker_stop(struct vms_broker *broker)
{
    vms_child_finish(&broker->worker);
    vms_grant_destroy(broker->grant);
    broker->grant = NULL;
}
