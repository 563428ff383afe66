/* The broker keeps the agent's privileges, and parses nothing of a process's memory, tables, maps or binaries. That is
 * the job of its worker, a child without privileges, for which it opens handles and stops threads. */
#pragma once

#include "agent/broker/grant.h"
#include "common/base/buffer.h"
#include "common/base/child.h"
#include "common/snapshot/record.h"

struct vms_task {
    const void *bytes;
    size_t size;
    int fd;              /* or -1 */
    uint64_t timeout_ns; /* after which the worker ends itself; 0 for never */
};

/* Runs in the worker, once for each task. */
typedef bool vms_work(void *context, const struct vms_task *task, struct vms_record_sink *batches,
                      struct vms_buffer *answer, struct vms_error *err);

/* The caller sets the first two, and zeroes the rest. The worker starts with the first task, and has a copy of our
 * memory as it is then. It stays for later tasks, so it can keep things in the context. */
struct vms_broker {
    vms_work *work;
    void *context;
    struct vms_child worker;
    struct vms_grant *grant;
};

/* Replaces what the worker may ask for, which at first is nothing. */
bool vms_broker_allow(struct vms_broker *broker, struct vms_scope scope, struct vms_error *err);
/* Serves the worker until it has done the task. `batches` and `answer` may be NULL, and neither is to be trusted. */
bool vms_broker_run(struct vms_broker *broker, struct vms_task task, struct vms_record_sink *batches,
                    struct vms_buffer *answer, struct vms_error *err);
/* Ends the worker. A later task starts another. */
void vms_broker_stop(struct vms_broker *broker);
