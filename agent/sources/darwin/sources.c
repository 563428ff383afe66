#include "agent/sources/darwin/sources.h"

#include "agent/capture/roots.h"
#include "agent/capture/unwind.h"

const struct vms_source *const vms_platform_region_sources[] = {&vms_task_regions_source, &vms_vmmap_source,
                                                                &vms_libproc_source, NULL};
const struct vms_source *const vms_platform_heap_sources[] = {&vms_malloc_history_source, &vms_zones_source,
                                                              &vms_heap_tool_source, NULL};
const struct vms_source *const vms_platform_leak_tools[] = {&vms_leaks_tool_source, NULL};
const struct vms_source *const vms_platform_samplers[] = {&vms_sample_tool_source, NULL};
