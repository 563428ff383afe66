#include "agent/sources/core.h"

#include <sys/stat.h>

#include "common/apple/memgraph.h"

bool vms_capture_core(const struct vms_core *core, struct vms_builder *builder, struct vms_error *err)
{
    struct stat status;
    if (fstat(core->fd, &status) == 0 && S_ISREG(status.st_mode) && vms_memgraph_recognise(core->fd, core->path))
        return vms_platform_capture_memgraph(core, builder, err);
    return vms_fail(err, VMS_ERR_INVALID,
                    "give a .memgraph file from Xcode or `leaks --outputGraph`; `vmclient show FILE` opens snapshots "
                    "and reports",
                    "%s is not a memory graph", core->path);
}
