#include "agent/recorder/launch.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/recorder/host.h"
#include "common/base/memory.h"
#include "common/base/spawn.h"

static bool is_executable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static char *search_path(const char *program)
{
    const char *folders = getenv("PATH");
    for (folders = folders ? folders : "/usr/bin:/bin";; folders++) {
        int length = (int)strcspn(folders, ":");
        char *path = length ? vms_format("%.*s/%s", length, folders, program) : vms_format("./%s", program);
        if (is_executable(path))
            return path;
        free(path);
        folders += length;
        if (!*folders)
            return NULL;
    }
}

static bool locate(const char *program, char **path, struct vms_error *err)
{
    if (!strchr(program, '/')) {
        *path = search_path(program);
        if (*path)
            return true;
        vms_error_set(err, VMS_ERR_NOT_FOUND, "check its name, or give its path", "there is no program '%s' in PATH",
                      program);
        return is_executable(program) && vms_hint(err, "the one in this folder is ./%s", program);
    }
    if (access(program, F_OK) != 0)
        return vms_fail_errno(err, "run", program);
    if (!is_executable(program))
        return vms_fail(err, VMS_ERR_DENIED, "give a program's path, or mark it executable with `chmod +x`",
                        "%s is not an executable file", program);
    *path = vms_strdup(program);
    return true;
}

bool vms_launch_find(const char *program, char **path, struct vms_error *err)
{
    return locate(program, path, err) &&
           (vms_recorder_check_program(*path, err) || vms_context(err, "cannot record %s", program));
}

bool vms_launch_exec(const char *path, const char *const *argv, bool follow_exec, struct vms_error *err)
{
    if (!vms_recorder_preload(follow_exec, err))
        return false;
    execvp(path, (char *const *)argv);
    if (errno == ENOENT)
        return vms_fail(err, VMS_ERR_NOT_FOUND, "check its #! line, or that it was built for this system",
                        "cannot run %s: its interpreter or dynamic loader is missing", path);
    return vms_fail_errno(err, "run", path);
}

bool vms_launch_find_library(const char *name, char **path, struct vms_error *err)
{
    VMS_AUTO_FREE char *relative = vms_format("../lib/vmsnap/%s", name);
    *path = vms_installed_path(relative);
    return *path || vms_fail(err, VMS_ERR_NOT_FOUND, "install vmsnap again with `make install`",
                             "cannot find %s from vmagent's folder", relative);
}

bool vms_launch_prepend(const char *variable, const char *value, struct vms_error *err)
{
    const char *old = getenv(variable);
    VMS_AUTO_FREE char *joined = old && *old ? vms_format("%s:%s", value, old) : vms_strdup(value);
    return setenv(variable, joined, 1) == 0 || vms_fail_errno(err, "set", variable);
}
