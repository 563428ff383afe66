#include "agent/broker/tasks.h"

#include <unistd.h>

#include "agent/broker/policy.h"
#include "agent/platform/privileges.h"
#include "common/base/os.h"
#include "common/base/spawn.h"
#include "common/base/text.h"

Vms__Task vms_task_init(const struct vms_task_setting *setting, Vms__Task__Kind kind)
{
    Vms__Task task = VMS__TASK__INIT;
    VMS_SET(&task, kind, kind);
    VMS_SET(&task, tools_deadline_ns, setting->tools_deadline_ns);
    task.job = (Vms__CaptureSelected *)setting->job;
    task.policy = (Vms__Policy *)setting->policy;
    return task;
}

void vms_task_add_note(Vms__Task *task, struct vms_arena *arena, const char *what, const char *why, const char *hint)
{
    Vms__Missing *note = vms_message_new(arena, &vms__missing__descriptor);
    note->what = vms_borrow(what);
    note->why = vms_arena_strdup(arena, why);
    note->hint = vms_arena_strdup(arena, hint);
    VMS_APPEND(arena, task, notes, note);
}

bool vms_task_run(struct vms_broker *broker, const struct vms_task_setting *setting, const Vms__Task *task, int fd,
                  struct vms_record_sink *batches, Vms__StoredSnapshot **result, struct vms_error *err)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer bytes = {0}, answer = {0};
    vms_message_pack(task, &bytes);
    broker->work = setting->work;
    if (!vms_broker_run(broker, (struct vms_task){bytes.data, bytes.size, fd, setting->timeout_ns}, batches, &answer,
                        err))
        return false;
    if (!result)
        return true;
    *result = vms_message_unpack(setting->arena, &vms__stored_snapshot__descriptor, answer.data, answer.size);
    return (*result && (*result)->summary) ||
           vms_fail(err, VMS_ERR_SNAPSHOT_FAILED, "restart vmagent", "the agent's worker sent no summary");
}

bool vms_task_ask(struct vms_broker *broker, const struct vms_task_setting *setting, const Vms__Task *task,
                  struct vms_buffer *answer, struct vms_error *err)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer bytes = {0};
    vms_message_pack(task, &bytes);
    broker->work = setting->work;
    return (broker->worker.pid || vms_broker_allow(broker, (struct vms_scope){.process = task->selected}, err)) &&
           vms_broker_run(broker, (struct vms_task){bytes.data, bytes.size, -1, setting->timeout_ns}, NULL, answer,
                          err);
}

/* Agents and clients hold private keys. */
static bool holds_our_secrets(const Vms__Process *process)
{
    VMS_AUTO_FREE char *own_path = vms_os_executable_path();
    const char *program = process->path ? vms_basename(process->path) : process->name;
    return vms_text_equal(program, "vmagent") || vms_text_equal(program, "vmclient") ||
           (own_path && vms_text_equal(process->path, own_path));
}

/* A process may have changed its user or its name since it was selected. */
static bool describe(const struct vms_task_setting *setting, const Vms__Process *process, Vms__ProcessInfo **info,
                     struct vms_error *err)
{
    if (!vms_platform_describe((pid_t)process->pid, false, setting->arena, info, err))
        return false;
    (*info)->n_threads = 0;
    Vms__Process *now = (*info)->process;
    if (setting->job->header->with_contents && holds_our_secrets(now))
        return vms_fail(err, VMS_ERR_DENIED, "take it without --with-contents",
                        "the memory of %s holds a private key, so its contents are never given out", now->name);
    return vms_policy_check(setting->policy, &(vms_processes){.items = &now, .count = 1}, err);
}

/* Without a sandbox, a worker that has given up root cannot open what the next process needs. */
static void prepare_for_another_process(struct vms_broker *broker)
{
    if (!vms_has_sandbox && geteuid() == 0)
        vms_broker_stop(broker);
}

bool vms_task_capture(struct vms_broker *broker, const struct vms_task_setting *setting, Vms__Task task,
                      const Vms__Process *process, struct vms_record_sink *batches, Vms__StoredSnapshot **result,
                      struct vms_error *err)
{
    VMS_AUTO_FREE char *client_path = vms_installed_path("vmclient");
    task.client_path = client_path;
    task.selected = (Vms__Process *)process;
    if (task.shares_symbols)
        prepare_for_another_process(broker);
    bool keeps_grant = broker->worker.pid && !task.shares_symbols;
    if ((!keeps_grant && !vms_broker_allow(broker, (struct vms_scope){.process = process}, err)) ||
        !describe(setting, process, &task.description, err))
        return false;
    Vms__Process *now = task.description->process;
    now->outside = process->outside;
    now->n_outside = process->n_outside;
    if (task.with_shares) /* a worker that is kept would not learn of a later measuring */
        VMS_SET_KNOWN(now, proportional_footprint, vms_platform_proportional_footprint((pid_t)process->pid));
    return vms_task_run(broker, setting, &task, -1, batches, result, err);
}

bool vms_task_capture_ended(struct vms_broker *broker, const struct vms_task_setting *setting, Vms__Task task,
                            const Vms__Process *process, int table, uid_t user, struct vms_record_sink *batches,
                            Vms__StoredSnapshot **result, struct vms_error *err)
{
    Vms__ProcessInfo description = VMS__PROCESS_INFO__INIT;
    description.process = (Vms__Process *)process;
    task.description = &description;
    VMS_SET(&task, user, user);
    return vms_broker_allow(broker, (struct vms_scope){.user = &user}, err) &&
           vms_task_run(broker, setting, &task, table, batches, result, err);
}
