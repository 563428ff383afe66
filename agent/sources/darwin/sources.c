#include "agent/sources/darwin/sources.h"

#include "agent/sources/recorder/source.h"

const struct vms_source *const vms_region_sources[] = {&vms_task_regions_source, &vms_vmmap_source, &vms_libproc_source,
                                                       NULL};
const struct vms_source *const vms_heap_sources[] = {&vms_recorder_source, &vms_malloc_history_source,
                                                     &vms_zones_source, &vms_heap_tool_source, NULL};
const struct vms_source *const vms_leak_tools[] = {&vms_leaks_tool_source, NULL};
const struct vms_source *const vms_samplers[] = {&vms_sampler_source, &vms_sample_tool_source, NULL};
