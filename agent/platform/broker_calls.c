#include "agent/platform/broker_calls.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/base/child.h"

static int broker = -1;

void vms_broker_calls_begin(int socket)
{
    broker = socket;
}

void vms_broker_tell(struct vms_broker_call call, const void *bytes, int fd)
{
    if (!vms_socket_send(broker, &call, sizeof call, fd) || !vms_socket_send(broker, bytes, call.size, -1))
        _exit(EXIT_FAILURE);
}

struct vms_broker_reply vms_broker_ask(struct vms_broker_call call, const void *bytes, int fd, int *received)
{
    struct vms_broker_reply reply;
    vms_broker_tell(call, bytes, fd);
    if (!vms_socket_receive(broker, &reply, sizeof reply, received, VMS_NO_DEADLINE))
        _exit(call.verb == VMS_BROKER_FINISH ? EXIT_SUCCESS : EXIT_FAILURE);
    return reply;
}

void vms_broker_read(void *bytes, size_t size)
{
    if (!vms_socket_receive(broker, bytes, size, NULL, VMS_NO_DEADLINE))
        _exit(EXIT_FAILURE);
}
