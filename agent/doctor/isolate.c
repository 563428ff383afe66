#include "agent/doctor/isolate.h"

#include <errno.h>
#include <string.h>

#include "agent/broker/broker.h"
#include "agent/platform/privileges.h"
#include "common/base/child.h"

struct check {
    struct vms_finding (*run)(const void *context);
    const void *context;
};

static void answer(int socket, void *argument)
{
    const struct check *check = argument;
    struct vms_finding finding = check->run(check->context);
    vms_socket_send(socket, &finding, sizeof finding, -1);
}

struct vms_finding vms_isolate(struct vms_finding (*check)(const void *context), const void *context,
                               uint64_t timeout_ns)
{
    struct vms_error err = {0};
    struct vms_child child;
    if (!vms_child_start(&child, answer, &(struct check){check, context}, &err))
        return vms_finding_from(VMS_BROKEN, &err);
    struct vms_finding finding;
    bool received = vms_socket_receive(child.socket, &finding, sizeof finding, NULL, vms_monotonic_ns() + timeout_ns);
    if (!received && errno == ETIMEDOUT) {
        vms_child_kill(&child);
        return vms_finding(VMS_BROKEN, "if the machine is very busy, try again; else look for a dialog on its screen",
                           "gave no answer in %s", vms_duration_label(timeout_ns).text);
    }
    int status = vms_child_finish(&child);
    return received ? finding : vms_finding(VMS_BROKEN, VMS_HINT_OUR_FAULT, "crashed with status %d", status);
}

struct capture_check {
    vms_capture_check *run;
    const void *context;
    pid_t pid;
    Vms__ProcessInfo *description;
};

static bool work(void *context, const struct vms_task *task, struct vms_record_sink *batches, struct vms_buffer *out,
                 struct vms_error *err)
{
    (void)task, (void)batches, (void)err;
    const struct capture_check *check = context;
    struct vms_finding finding = check->run(check->context, check->description);
    vms_buffer_append(out, &finding, sizeof finding);
    return true;
}

static struct vms_finding be_broker(const void *context)
{
    struct capture_check check = *(const struct capture_check *)context;
    struct vms_error err = {0};
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    if (!vms_platform_describe(check.pid, false, &arena, &check.description, &err))
        return vms_finding_from(VMS_BROKEN, &err);
    if (!vms_has_sandbox) /* the process is our own, and --save needs the rights that we have */
        return check.run(check.context, check.description);
    VMS_SCOPED(vms_broker_stop) struct vms_broker broker = {.work = work, .context = &check};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer out = {0};
    if (!vms_broker_allow(&broker, (struct vms_scope){.process = check.description->process}, &err) ||
        !vms_broker_run(&broker, (struct vms_task){.fd = -1}, NULL, &out, &err))
        return vms_finding_from(VMS_BROKEN, &err);
    struct vms_finding finding = {0};
    memcpy(&finding, out.data, VMS_MIN(out.size, sizeof finding));
    return finding;
}

struct vms_finding vms_isolate_capture(vms_capture_check *check, const void *context, pid_t pid, uint64_t timeout_ns)
{
    return vms_isolate(be_broker, &(struct capture_check){check, context, .pid = pid}, timeout_ns);
}

bool vms_doctor_take(Vms__ProcessInfo *description, struct vms_capture_options options, struct vms_sink *sink,
                     struct vms_error *err)
{
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(sink);
    options.description = description;
    vms_builder_header(builder, &(Vms__Header)VMS__HEADER__INIT);
    return vms_capture_process(description->process, &options, builder, err) && vms_builder_end(builder, err);
}
