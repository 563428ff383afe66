#include "agent/broker/table.h"

#include <errno.h>

#include "agent/platform/broker_calls.h"
#include "agent/platform/privileges.h"
#include "agent/recorder/keeper/keeper.h"
#include "agent/recorder/keeper/namespaces.h"
#include "common/base/file.h"

/* For a child of fork to be scheduled, and then to copy its parent's table. */
#define LONGEST_FORK_NS VMS_SECOND
#define NAP_NS (2 * VMS_MILLISECOND)

bool vms_recorder_await_table_mapping(pid_t pid, struct vms_table_mapping *table_mapping)
{
    uint64_t deadline = vms_monotonic_ns() + LONGEST_FORK_NS;
    while (!vms_recorder_find_table_mapping(pid, table_mapping)) {
        if (errno != EINPROGRESS || vms_monotonic_ns() > deadline)
            return false;
        vms_sleep_ns(NAP_NS);
    }
    return true;
}

static bool open_table(pid_t pid, const struct vms_table_mapping *mapping, int *fd, struct vms_error *why)
{
    VMS_AUTO_CLOSE int keeper = vms_recorder_socket_connect(mapping->socket_name);
    if (keeper < 0) /* it may be in the process's container */
        keeper = vms_namespaces_connect(pid, mapping->socket_name);
    if (vms_keeper_fetch_over(keeper, pid, mapping->inode, fd, &(struct vms_recorder_message){0}, why)) {
        if (vms_recorder_is_table(*fd, mapping))
            return true;
        vms_close(fd);
        vms_error_set(why, VMS_ERR_BUSY, "take the snapshot again", "its recorder's keeper holds another table for it");
    }
    *fd = vms_recorder_open_table(pid, mapping);
    if (*fd >= 0 && !vms_recorder_is_table(*fd, mapping))
        vms_close(fd);
    if (*fd < 0 && why->code == VMS_ERR_UNREACHABLE)
        vms_recorder_explain_isolation(pid, why);
    return *fd >= 0;
}

bool vms_table_open(pid_t pid, const struct vms_table_mapping *mapping, int *fd, struct vms_error *why)
{
    if (!vms_is_sandboxed())
        return open_table(pid, mapping, fd, why);
    vms_broker_ask((struct vms_broker_call){.verb = VMS_BROKER_TABLE, .size = sizeof *mapping}, mapping, -1, fd);
    vms_broker_read(why, sizeof *why);
    return *fd >= 0;
}
