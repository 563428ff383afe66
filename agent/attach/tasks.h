/* A worker's part in attaching and detaching: all that reads the process's map, binaries or stacks. linux/ and darwin/
 * implement it. */
#pragma once

#include "agent/broker/attach.h"

/* Runs a task of the kind SURVEY, BORROW or END_RECORDING. */
bool vms_attach_run_task(const Vms__Task *task, struct vms_attach_survey *survey, struct vms_error *err);
