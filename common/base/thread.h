#pragma once

#include "common/base/error.h"

/* Runs the function in a thread that nobody joins, with a stack of the same size on every system. */
bool vms_thread_detach(void *(*function)(void *), void *argument, struct vms_error *err);
