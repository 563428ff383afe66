/* Samples the stacks of all threads, running or waiting. It stops one thread at a time, for as long as it takes to
 * unwind it, and leaves alone one that still waits where it did. */
#pragma once

#include "agent/capture/source.h"

extern const struct vms_source vms_sampler_source;
