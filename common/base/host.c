#include "common/base/host.h"

#include <unistd.h>

#include "common/base/memory.h"

char *vms_host_name(void)
{
    char name[256] = "";
    return vms_strdup(gethostname(name, sizeof name - 1) == 0 ? name : NULL);
}
