#include "agent/doctor/isolate.h"

#include <errno.h>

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
