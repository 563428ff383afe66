/* The sources that only macOS has. */
#pragma once

#include "agent/sources/sources.h"

extern const struct vms_source vms_task_regions_source, vms_vmmap_source, vms_libproc_source;
extern const struct vms_source vms_malloc_history_source, vms_zones_source, vms_heap_tool_source;
extern const struct vms_source vms_leaks_tool_source, vms_sample_tool_source;
