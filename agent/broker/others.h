#pragma once

#include "agent/broker/select.h"
#include "agent/broker/tasks.h"

/* Adds notes on the processes that the selection leaves out: helpers, and those that the policy forbids. */
void vms_mention_others(const struct vms_selection *selection, Vms__Task *task, struct vms_arena *arena);
