/* The heap of a process that `vmagent run` started: every live block, with its stack, thread and age. */
#pragma once

#include "agent/capture/source.h"
#include "agent/recorder/keeper/host.h"

/* The source's handles. */
struct vms_recording {
    int table;
    pid_t pid; /* 0 if the process has ended */
    bool has_clock_offset;
    int64_t clock_offset_ns; /* a restore from a checkpoint changes it from the table's */
};

extern const struct vms_source vms_recorder_source;

/* False too for a process that we may not inspect. */
bool vms_recorder_is_recording(const Vms__Process *process);
/* For one that is being recorded: whether that began while it ran. */
bool vms_recorder_is_attached(const Vms__Process *process);
