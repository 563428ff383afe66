/* Which programs the dynamic loader will load the library into, and how it is told to. */
#include <fcntl.h>
#include <string.h>

#include "agent/recorder/abi/linux/executable.h"
#include "agent/recorder/inject/launch.h"
#include "agent/recorder/inject/linux/filters.h"
#include "agent/recorder/inject/preload.h"
#include "agent/recorder/keeper/obstacle_text.h"
#include "common/base/memory.h"
#include "common/base/text.h"

/* Linux has no bundles. */
bool vms_launch_look_in_bundle(const char *path, char **executable, struct vms_error *err)
{
    (void)path, (void)err;
    *executable = NULL;
    return true;
}

bool vms_launch_check_program(struct vms_launch *launch)
{
    struct vms_executable executable = vms_executable_examine(AT_FDCWD, launch->path);
    const char *preloaded = getenv("LD_PRELOAD");
    /* The kernel may have been taught its format. */
    launch->is_binary = executable.obstacle == VMS_OBSTACLE_NOT_A_PROGRAM;
    launch->obstacle = launch->is_binary ? VMS_OBSTACLE_NONE : executable.obstacle;
    const char *culprit = *executable.interpreter ? executable.interpreter : launch->path;
    if (executable.is_loader && !*executable.interpreter) {
        enum vms_obstacle obstacle = vms_executable_examine_loaded(AT_FDCWD, launch->argv.items, &culprit);
        launch->obstacle = obstacle == VMS_OBSTACLE_NOT_RUN ? VMS_OBSTACLE_NONE : obstacle;
    }
    if (!launch->obstacle && preloaded && vms_names_sanitizer(preloaded))
        launch->obstacle = VMS_OBSTACLE_SANITIZER;
    if (!launch->obstacle && !vms_recorder_vet_filters())
        launch->obstacle = VMS_OBSTACLE_FILTER;
    if (!launch->obstacle)
        return true;
    vms_obstacle_explain(launch->obstacle, culprit, &launch->doubt);
    if (launch->obstacle == VMS_OBSTACLE_STATIC || launch->obstacle == VMS_OBSTACLE_MUSL) {
        VMS_AUTO_FREE char *hint = vms_strdup(launch->doubt.hint);
        vms_hint(&launch->doubt, "%s; `vmclient take` still shows its regions if you start it by itself", hint);
    }
    /* A job that runs every build of its tests in one way must not lose the sanitized or sandboxed ones. */
    return launch->obstacle == VMS_OBSTACLE_SANITIZER || launch->obstacle == VMS_OBSTACLE_FILTER;
}

/* The library comes first, so that it stands in front of an allocator that is preloaded too. */
bool vms_recorder_preload(bool follow_exec, struct vms_error *err)
{
    (void)follow_exec; /* always: the loader only warns of a library that it cannot load */
    VMS_AUTO_FREE char *path = NULL;
    if (!vms_preload_find_library(VMS_RECORDER_LIBRARY, &path, err))
        return false;
    if (strpbrk(path, ":;$"))
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "install vmsnap under a path without ':', ';' or '$'",
                        "the dynamic loader cannot be given the path %s", path);
    if (!strchr(path, ' '))
        return vms_preload_prepend("LD_PRELOAD", path, err);
    /* A space separates the names in LD_PRELOAD, but not the folders in the search path. */
    VMS_AUTO_FREE char *folder = vms_format("%.*s", (int)(vms_basename(path) - path - 1), path);
    return vms_preload_prepend("LD_LIBRARY_PATH", folder, err) &&
           vms_preload_prepend("LD_PRELOAD", vms_basename(path), err);
}

/* The library judges each program itself. */
enum vms_load_verdict vms_recorder_judge(int program)
{
    (void)program;
    return VMS_VERDICT_UNKNOWN;
}
