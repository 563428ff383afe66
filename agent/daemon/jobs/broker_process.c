#include "agent/daemon/jobs/broker_process.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/daemon/config/settings.h"
#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"

#define LONGEST_TERMINATION (3 * VMS_SECOND)
#define PROGRESS_INTERVAL VMS_SECOND

static _Atomic uint64_t brokers_at_work;

static bool send_progress_if_due(struct vms_broker_process *broker, const char *stage, struct vms_error *err)
{
    if (vms_monotonic_ns() < broker->progress_due)
        return true;
    broker->progress_due = vms_monotonic_ns() + PROGRESS_INTERVAL;
    Vms__Progress progress = VMS__PROGRESS__INIT;
    progress.stage = vms_borrow(stage);
    VMS_SET(&progress, bytes, broker->bytes_received);
    return broker->heartbeat(broker->context, &progress, err);
}

static bool take_slot(struct vms_broker_process *broker, struct vms_error *err)
{
    struct vms_limits limits = vms_limits_in_force();
    uint64_t deadline = vms_monotonic_ns() + limits.queue_timeout_ns;
    while (atomic_fetch_add(&brokers_at_work, 1) >= limits.captures) {
        atomic_fetch_sub(&brokers_at_work, 1);
        if (vms_monotonic_ns() > deadline)
            return vms_fail(err, VMS_ERR_BUSY, "try again when they have finished",
                            "the agent is at its limit of %" PRIu64 " captures at once", limits.captures);
        if (!send_progress_if_due(broker, "waiting", err))
            return false;
        vms_sleep_ns(10 * VMS_MILLISECOND);
    }
    broker->has_slot = true;
    return true;
}

static bool spawn_broker(struct vms_broker_process *broker, struct vms_error *err)
{
    VMS_AUTO_FREE char *program = vms_os_restart_path();
    int sockets[2];
    if (!program || !vms_os_socket_pair(sockets))
        return vms_fail_errno(err, "start", "a worker");
    VMS_AUTO_CLOSE int theirs = sockets[1];
    broker->connection = vms_connection_over_socket(sockets[0]);
    struct vms_spawn spawn = {
        .path = program,
        .argv = (const char *const[]){"vmagent", "worker", NULL},
        .fds = {theirs, VMS_SPAWN_NULL, STDERR_FILENO, VMS_SPAWN_NULL},
        .own_group = true,
    };
    return vms_spawn(&spawn, &broker->pid, err);
}

bool vms_broker_process_start(struct vms_broker_process *broker, vms_heartbeat *heartbeat, void *context,
                              struct vms_error *err)
{
    *broker = (struct vms_broker_process){
        .heartbeat = heartbeat, .context = context, .progress_due = vms_monotonic_ns() + PROGRESS_INTERVAL};
    return take_slot(broker, err) && spawn_broker(broker, err);
}

bool vms_broker_process_start_resident(struct vms_broker_process *broker, vms_heartbeat *heartbeat, void *context,
                                       struct vms_error *err)
{
    *broker = (struct vms_broker_process){.heartbeat = heartbeat, .context = context};
    return spawn_broker(broker, err);
}

/* It may have been stopped. It is left for vms_wait. */
static bool ends_by_itself(pid_t pid)
{
    siginfo_t event = {0};
    while (waitid(P_PID, (id_t)pid, &event, WEXITED | WSTOPPED | WNOWAIT) != 0)
        if (errno != EINTR)
            return true;
    return event.si_code != CLD_STOPPED;
}

/* A broker holds SIGTERM back while it has interrupted a thread's system call and not yet repaired it. */
static void terminate(pid_t pid)
{
    uint64_t deadline = vms_monotonic_ns() + LONGEST_TERMINATION;
    siginfo_t event = {0};
    kill(-pid, SIGTERM);
    while (waitid(P_PID, (id_t)pid, &event, WEXITED | WSTOPPED | WNOWAIT | WNOHANG) == 0 && !event.si_pid &&
           vms_monotonic_ns() < deadline)
        vms_sleep_ns(VMS_MILLISECOND);
    kill(-pid, SIGKILL);
}

static int reap(struct vms_broker_process *broker)
{
    if (!broker->idle || !ends_by_itself(broker->pid))
        terminate(broker->pid);
    int status = vms_wait(broker->pid);
    broker->pid = 0;
    return status;
}

static bool fail_overdue(struct vms_error *err)
{
    return vms_fail(
        err, VMS_ERR_SNAPSHOT_FAILED,
        "the process may be stuck in the kernel; if it is only large, raise capture-timeout in vmagent.conf",
        "the agent's worker was stopped after %s", vms_duration_label(vms_limits_in_force().capture_timeout_ns).text);
}

static bool fail_died(struct vms_broker_process *broker, struct vms_error *err)
{
    int status = reap(broker);
    if (status == 128 + SIGALRM)
        return fail_overdue(err);
    return vms_fail(err, VMS_ERR_SNAPSHOT_FAILED, "the process is unharmed; look in the agent's log, and try again",
                    "the agent's worker died (%s %d)", status > 128 ? "signal" : "status", status % 128);
}

bool vms_broker_process_run(struct vms_broker_process *broker, Vms__Job__KindCase kind, const void *job,
                            const struct vms_reply_handler *handler, struct vms_error *err)
{
    Vms__Job message = VMS__JOB__INIT;
    message.kind_case = kind;
    message.select = (Vms__ProcessSelector *)job; /* every member of the union is a pointer to a message */
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    message.policy = vms_policy_in_force(&arena);
    VMS_SET(&message, timeout_ns, vms_limits_in_force().capture_timeout_ns);
    broker->idle = false;
    if (!vms_connection_send(broker->connection, &message, err))
        return fail_died(broker, err);

    for (uint64_t deadline = vms_monotonic_ns() + message.timeout_ns; !broker->idle;) {
        struct vms_record record;
        if (vms_monotonic_ns() > deadline)
            return fail_overdue(err);
        if (!send_progress_if_due(broker, "capturing", err))
            return false;
        if (!vms_connection_receive(broker->connection, PROGRESS_INTERVAL / 2, &record, err)) {
            if (err->code == VMS_ERR_TIMED_OUT)
                continue;
            return fail_died(broker, err);
        }
        broker->bytes_received += record.size;
        if (!vms_reply_dispatch(&record, handler, &broker->idle, err)) {
            broker->idle = false;
            return false;
        }
    }
    return true;
}

void vms_broker_process_free_slot(struct vms_broker_process *broker)
{
    if (broker->has_slot)
        atomic_fetch_sub(&brokers_at_work, 1);
    broker->has_slot = false;
}

void vms_broker_process_stop(struct vms_broker_process *broker)
{
    /* An idle broker exits when its socket closes. */
    vms_connection_destroy(broker->connection);
    if (broker->pid)
        reap(broker);
    vms_broker_process_free_slot(broker);
    *broker = (struct vms_broker_process){0};
}
