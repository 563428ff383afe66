/* The tasks of proto/worker.proto, as a broker gives them. */
#pragma once

#include "agent/broker/broker.h"
#include "worker.pb-c.h"

/* What the tasks of one job have in common. */
struct vms_task_setting {
    vms_work *work; /* agent/worker/tasks.h has it */
    const Vms__CaptureSelected *job;
    const Vms__Policy *policy; /* or NULL */
    uint64_t timeout_ns;       /* or 0 */
    uint64_t tools_deadline_ns;
    struct vms_arena *arena; /* for what the tasks need and give */
};

Vms__Task vms_task_init(const struct vms_task_setting *setting, Vms__Task__Kind kind);
/* Adds a "missing" entry for the end of the snapshot. */
void vms_task_add_note(Vms__Task *task, struct vms_arena *arena, const char *what, const char *why, const char *hint);
/* `fd` comes with the task, or is -1. *result, if there is one, has a summary. */
bool vms_task_run(struct vms_broker *broker, const struct vms_task_setting *setting, const Vms__Task *task, int fd,
                  struct vms_record_sink *batches, Vms__StoredSnapshot **result, struct vms_error *err);
/* Runs a task about its `selected` process that gives only an answer. A broker that has a worker keeps its grant. */
bool vms_task_ask(struct vms_broker *broker, const struct vms_task_setting *setting, const Vms__Task *task,
                  struct vms_buffer *answer, struct vms_error *err);
/* Runs a LIVE task on the process as it is now, if the policy still allows that. A broker that has a worker keeps its
 * grant, unless the task shares symbols. The outside memory is taken from `process`. */
bool vms_task_capture(struct vms_broker *broker, const struct vms_task_setting *setting, Vms__Task task,
                      const Vms__Process *process, struct vms_record_sink *batches, Vms__StoredSnapshot **result,
                      struct vms_error *err);
/* Runs an ENDED task on a table of that user's. */
bool vms_task_capture_ended(struct vms_broker *broker, const struct vms_task_setting *setting, Vms__Task task,
                            const Vms__Process *process, int table, uid_t user, struct vms_record_sink *batches,
                            Vms__StoredSnapshot **result, struct vms_error *err);
