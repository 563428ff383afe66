#pragma once

#include "agent/recorder/abi/obstacle.h"
#include "common/base/error.h"

/* Fails with a sentence about `subject`, such as a path, and a hint that leads to a recording. */
bool vms_obstacle_explain(enum vms_obstacle obstacle, const char *subject, struct vms_error *err);
