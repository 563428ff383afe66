/* Every orphan goes to launchd. */
#include "agent/recorder/keeper/orphans.h"

#include <errno.h>

bool vms_orphans_come_here(void)
{
    return false;
}

bool vms_orphans_adopt(void)
{
    return false;
}

pid_t vms_fork_hidden(void)
{
    errno = ENOTSUP;
    return -1;
}
