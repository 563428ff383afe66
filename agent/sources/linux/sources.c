#include "agent/sources/linux/sources.h"

#include "agent/sources/recorder/source.h"

const struct vms_source *const vms_region_sources[] = {&vms_smaps_source, NULL};
const struct vms_source *const vms_heap_sources[] = {&vms_recorder_source, &vms_heap_walk_source, NULL};
const struct vms_source *const vms_leak_tools[] = {NULL};
const struct vms_source *const vms_samplers[] = {&vms_sampler_source, NULL};
