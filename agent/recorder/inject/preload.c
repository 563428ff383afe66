#include "agent/recorder/inject/preload.h"

#include "common/base/memory.h"
#include "common/base/spawn.h"

bool vms_preload_find_library(const char *name, char **path, struct vms_error *err)
{
    VMS_AUTO_FREE char *relative = vms_format("../lib/vmsnap/%s", name);
    *path = vms_installed_path(relative);
    return *path || vms_fail(err, VMS_ERR_NOT_FOUND, "install vmsnap again with `make install`",
                             "cannot find %s from vmagent's folder", relative);
}

bool vms_preload_prepend(const char *variable, const char *value, struct vms_error *err)
{
    const char *old = getenv(variable);
    VMS_AUTO_FREE char *joined = old && *old ? vms_format("%s:%s", value, old) : vms_strdup(value);
    return setenv(variable, joined, 1) == 0 || vms_fail_errno(err, "set", variable);
}
