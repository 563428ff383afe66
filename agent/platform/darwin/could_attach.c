#include "agent/platform/platform.h"

bool vms_platform_could_attach(pid_t pid)
{
    (void)pid;
    return false;
}
