/* The heap of a process that `vmagent run` started: every live block, with its stack, thread and age. */
#pragma once

#include "agent/capture/source.h"

extern const struct vms_source vms_recorder_source;

/* False too for a process that we may not inspect. */
bool vms_recorder_is_recording(const Vms__Process *process);
