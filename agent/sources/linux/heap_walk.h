#pragma once

#include "agent/capture/source.h"

/* False, with the reason, if the capture must spare swapped memory that a walk would read back in. */
bool vms_may_walk_heap(const struct vms_capture *capture, struct vms_error *why);
