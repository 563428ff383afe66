#include "agent/sources/recorder/absence.h"

#include <fcntl.h>
#include <string.h>

#include "agent/recorder/abi/linux/executable.h"
#include "agent/recorder/inject/launch.h"
#include "agent/recorder/keeper/obstacle_text.h"
#include "common/base/file.h"
#include "common/base/text.h"

enum { LONGEST_ENVIRONMENT = 4 << 20 };

static enum vms_obstacle obstacle_in_environment(pid_t pid)
{
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/environ", pid);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer settings = {0};
    if (!vms_read_file(path, LONGEST_ENVIRONMENT, &settings, &(struct vms_error){0}))
        return VMS_OBSTACLE_NONE;
    const char *start = vms_buffer_text(&settings);
    for (const char *setting = start; setting < start + settings.size; setting += strlen(setting) + 1) {
        if (vms_starts_with(setting, VMS_OBSTACLE_VARIABLE "="))
            return vms_obstacle_of_letter(setting[sizeof VMS_OBSTACLE_VARIABLE]);
        if (vms_starts_with(setting, "LD_PRELOAD=") && vms_names_sanitizer(setting))
            return VMS_OBSTACLE_SANITIZER;
    }
    return VMS_OBSTACLE_NONE;
}

bool vms_recorder_explain_absence(pid_t pid, struct vms_error *why)
{
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/exe", pid);
    enum vms_obstacle obstacle = vms_executable_examine(AT_FDCWD, path).obstacle;
    if (obstacle)
        return vms_obstacle_explain(obstacle, "the process is not recorded: its program", why);
    if (!vms_launch_check_build(why))
        return false;
    /* The environment is inherited, so the obstacle may have been an ancestor's. */
    obstacle = obstacle_in_environment(pid);
    return vms_obstacle_explain(obstacle, obstacle ? "the process is not recorded: it or an ancestor" : "the process",
                                why);
}
