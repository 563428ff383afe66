#include "agent/sources/recorder/absence.h"

#include "agent/recorder/keeper/obstacle_text.h"

/* The sources that follow the recorder tell of a program that the system protects. */
bool vms_recorder_explain_absence(pid_t pid, struct vms_error *why)
{
    (void)pid;
    return vms_obstacle_explain(VMS_OBSTACLE_NONE, "the process", why);
}
