#include "common/apple/memgraph.h"

#include "agent/sources/core.h"

bool vms_platform_capture_memgraph(const struct vms_core *core, struct vms_builder *builder, struct vms_error *err)
{
    (void)builder;
    return vms_memgraph_fail_without_mac(core->path, err);
}
