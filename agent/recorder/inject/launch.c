#include "agent/recorder/inject/launch.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/recorder/keeper/obstacle_text.h"
#include "common/base/memory.h"

enum { STATUS_CANNOT_EXECUTE = 126, STATUS_NOT_FOUND = 127 };

static bool has_file(const char *path, int permission)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, permission) == 0;
}

static char *search_path(const char *program, int permission)
{
    const char *folders = getenv("PATH");
    for (folders = folders ? folders : "/usr/bin:/bin";; folders++) {
        int length = (int)strcspn(folders, ":");
        char *path = length ? vms_format("%.*s/%s", length, folders, program) : vms_format("./%s", program);
        if (has_file(path, permission))
            return path;
        free(path);
        folders += length;
        if (!*folders)
            return NULL;
    }
}

static bool fail_to_execute(struct vms_launch *launch, struct vms_error *err)
{
    launch->shell_status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
    return vms_fail_errno(err, "run", launch->path);
}

static bool locate(struct vms_launch *launch, const char *program, struct vms_error *err)
{
    launch->path = strchr(program, '/') ? vms_strdup(program) : search_path(program, X_OK);
    if (!launch->path)
        launch->path = search_path(program, F_OK);
    if (!launch->path) {
        launch->shell_status = STATUS_NOT_FOUND;
        vms_error_set(err, VMS_ERR_NOT_FOUND, "check its name, or give its path", "there is no program '%s' in PATH",
                      program);
        return has_file(program, X_OK) && vms_hint(err, "the one in this folder is ./%s", program);
    }
    if (access(launch->path, F_OK) != 0)
        return fail_to_execute(launch, err);
    if (has_file(launch->path, X_OK))
        return true;
    launch->shell_status = STATUS_CANNOT_EXECUTE;
    return vms_fail(err, VMS_ERR_DENIED, "give a program's path, or mark it executable with `chmod +x`",
                    "%s is not an executable file", launch->path);
}

bool vms_launch_check_build(struct vms_error *err)
{
#ifdef VMS_WITHOUT_RECORDER
    return vms_fail(err, VMS_ERR_UNSUPPORTED,
                    "start the program by itself, and `vmclient take` shows its regions; for stacks, build both it and "
                    "vmsnap with glibc",
                    "this vmagent has no recorder, because it was not built with glibc");
#else
    (void)err;
    return true;
#endif
}

bool vms_launch_init(struct vms_launch *launch, const char *const *words, size_t count, struct vms_error *err)
{
    const char *program = words[0];
    VMS_AUTO_FREE char *in_bundle = NULL;
    if (!vms_launch_look_in_bundle(program, &in_bundle, err)) {
        launch->shell_status = STATUS_NOT_FOUND;
        return false;
    }
    if (!locate(launch, in_bundle ? in_bundle : program, err))
        return false;
    /* An app finds its bundle from the path that it was started by. */
    vms_vec_push(&launch->argv, in_bundle ? launch->path : program);
    for (size_t i = 1; i < count; i++)
        vms_vec_push(&launch->argv, words[i]);
    vms_vec_push(&launch->argv, NULL);
    if (vms_launch_check_program(launch))
        return true;
    if (launch->obstacle == VMS_OBSTACLE_FOREIGN || launch->obstacle == VMS_OBSTACLE_CUT_SHORT)
        launch->shell_status = STATUS_CANNOT_EXECUTE;
    *err = launch->doubt;
    return vms_context(err, "cannot record %s", program);
}

void vms_launch_deinit(struct vms_launch *launch)
{
    free(launch->path);
    vms_vec_deinit(&launch->argv);
}

bool vms_launch_exec(struct vms_launch *launch, struct vms_error *err)
{
    if (!launch->obstacle && !vms_recorder_preload(launch->follow_exec, err))
        return false;
    if (launch->obstacle)
        setenv(VMS_OBSTACLE_VARIABLE, (char[]){vms_obstacle_letter(launch->obstacle), '\0'}, 1);
    else
        unsetenv(VMS_OBSTACLE_VARIABLE);
    /* execvp gives a file of unknown format to the shell. */
    (launch->is_binary ? execv : execvp)(launch->path, (char *const *)launch->argv.items);
    fail_to_execute(launch, err);
    if (errno == ENOEXEC)
        return vms_obstacle_explain(VMS_OBSTACLE_NOT_A_PROGRAM, launch->path, err);
    return launch->shell_status == STATUS_NOT_FOUND &&
           vms_fail(err, VMS_ERR_NOT_FOUND, "check its #! line, or that it was built for this system",
                    "cannot run %s: its interpreter or dynamic loader is missing", launch->path);
}
