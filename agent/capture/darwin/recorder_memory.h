/* Tells the recorder's memory from its program's. */
#pragma once

#include "agent/capture/source.h"
#include "agent/platform/darwin/vm_map.h"
#include "common/base/spans.h"

/* Appends the recorder's table and private memory, in order. */
void vms_list_recorder_memory(const struct vms_vm_map *map, vms_spans *spans);
/* Has the builder name the regions that follow accordingly. In a process that is not recorded, the tag is another's. */
void vms_mark_recorder_memory(struct vms_capture *capture, const struct vms_vm_map *map);
