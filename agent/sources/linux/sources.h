/* The sources that only Linux has. */
#pragma once

#include "agent/sources/sources.h"

extern const struct vms_source vms_smaps_source, vms_heap_walk_source;
