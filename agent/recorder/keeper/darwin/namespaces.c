/* macOS has one set of socket names, one clock and one set of ids. */
#include "agent/recorder/keeper/namespaces.h"

int vms_namespaces_connect(pid_t pid, uint64_t socket_name)
{
    (void)pid;
    (void)socket_name;
    return -1;
}

bool vms_namespaces_clock_offset(pid_t pid, int64_t *ns)
{
    (void)pid;
    *ns = 0;
    return true;
}

bool vms_namespaces_thread_ids(pid_t pid, bool with_ancestors, struct vms_map *ours)
{
    (void)pid;
    (void)with_ancestors;
    (void)ours;
    return false;
}
