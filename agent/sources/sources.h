/* The sources of each part of a snapshot. Each system ranks its own, best first, and ends each list with NULL. */
#pragma once

#include "agent/capture/source.h"

#define VMS_RECORD_HINT "start it with `vmagent run -- PROGRAM`"

extern const struct vms_source *const vms_region_sources[];
/* The recorder comes first. */
extern const struct vms_source *const vms_heap_sources[];
/* The system's own leak tools: heap sources whose blocks and totals come with their leak states. They are tried, with
 * the process running and not attached, if we cannot scan it. */
extern const struct vms_source *const vms_leak_tools[];
/* These sample as `capture->sampling` says, and write totals of CPU samples. Our own sampler comes first. */
extern const struct vms_source *const vms_samplers[];

/* Samples the stacks of all threads, running or waiting. It stops one thread at a time, for as long as it takes to
 * unwind it, and leaves alone one that still waits where it did. */
extern const struct vms_source vms_sampler_source;
