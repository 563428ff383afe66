#include "agent/platform/darwin/guard.h"

#include <unistd.h>

struct clean_up {
    void (*run)(const void *context);
    const void *context;
};

static void await_parents_end(int socket, void *argument)
{
    const struct clean_up *clean_up = argument;
    vms_socket_receive(socket, &(char){0}, 1, NULL, VMS_NO_DEADLINE);
    clean_up->run(clean_up->context);
}

bool vms_guard_start(struct vms_child *guard, void (*clean_up)(const void *context), const void *context,
                     struct vms_error *err)
{
    if (!vms_child_start(guard, await_parents_end, &(struct clean_up){clean_up, context}, err))
        return false;
    setpgid(guard->pid, guard->pid);
    return true;
}
