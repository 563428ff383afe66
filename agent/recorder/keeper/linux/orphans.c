#include "agent/recorder/keeper/orphans.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

bool vms_orphans_come_here(void)
{
    int is_subreaper = 0;
    return getpid() == 1 || (prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper, 0L, 0L, 0L) == 0 && is_subreaper);
}

bool vms_orphans_adopt(void)
{
    return prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L) == 0;
}

/* A child without an exit signal is seen only by those who wait with __WCLONE or __WALL. */
pid_t vms_fork_hidden(void)
{
    return (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
}
