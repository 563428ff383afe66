/* Hands the recorder on to each program that is started, and tells the waiter of it. libSystem's other ways of starting
 * one lead to these two. */
#include <spawn.h>
#include <unistd.h>

#include "agent/recorder/library/darwin/exec_environment.h"
#include "agent/recorder/library/waiter_calls.h"

#define SCOPED_ENVIRONMENT __attribute__((cleanup(vms_exec_environment_deinit))) struct vms_exec_environment

static int on_execve(const char *path, char *const *argv, char *const *variables)
{
    if (access(path, X_OK) != 0)
        return execve(path, argv, variables);
    SCOPED_ENVIRONMENT environment = vms_exec_environment_for(path, variables, true);
    vms_waiter_tell_exec(path, environment.obstacle);
    int result = execve(path, argv, environment.variables);
    vms_waiter_tell_exec_failed(environment.obstacle);
    return result;
}

/* Python's launcher and `arch` execute their programs in this way. */
static bool replaces_caller(const posix_spawnattr_t *attributes)
{
    short flags;
    return attributes && posix_spawnattr_getflags(attributes, &flags) == 0 && flags & POSIX_SPAWN_SETEXEC;
}

static int on_posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const *argv, char *const *variables)
{
    pid_t own;
    child = child ? child : &own;
    bool executes = replaces_caller(attributes) && access(path, X_OK) == 0;
    bool is_that_file = *path == '/' || !actions; /* they may change the folder */
    SCOPED_ENVIRONMENT environment = vms_exec_environment_for(path, variables, executes && is_that_file);
    if (executes)
        vms_waiter_tell_exec(path, environment.obstacle);
    int error = posix_spawn(child, path, actions, attributes, argv, environment.variables);
    if (executes)
        vms_waiter_tell_exec_failed(environment.obstacle);
    else if (!error)
        vms_waiter_tell_spawn(*child, path, environment.obstacle);
    return error;
}

__attribute__((used, section("__DATA,__interpose"))) static const void *const pairs[][2] = {
    {on_execve, execve},
    {on_posix_spawn, posix_spawn},
};
