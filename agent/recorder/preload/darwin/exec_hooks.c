/* Tells the waiter of each program that is started. libSystem's other ways of starting one lead to these two. */
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#include "agent/recorder/door.h"
#include "agent/recorder/preload/waiter_calls.h"

/* A signature may keep the library out too. The waiter notices that, as the program never reports itself. */
static enum vms_obstacle obstacle_in(char *const *environment)
{
    for (; environment && *environment; environment++)
        if (strncmp(*environment, VMS_DOOR_VARIABLE "=", sizeof VMS_DOOR_VARIABLE) == 0)
            return VMS_OBSTACLE_NONE;
    return VMS_OBSTACLE_NOT_FOLLOWED;
}

static int on_execve(const char *path, char *const *argv, char *const *environment)
{
    if (!vms_waiter_exists() || access(path, X_OK) != 0)
        return execve(path, argv, environment);
    vms_waiter_tell_exec(path, obstacle_in(environment));
    int result = execve(path, argv, environment);
    vms_waiter_tell_exec_failed(obstacle_in(environment));
    return result;
}

/* Python's launcher and `arch` execute their programs in this way. */
static bool replaces_caller(const posix_spawnattr_t *attributes)
{
    short flags;
    return attributes && posix_spawnattr_getflags(attributes, &flags) == 0 && flags & POSIX_SPAWN_SETEXEC;
}

static int on_posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const *argv, char *const *environment)
{
    pid_t own;
    child = child ? child : &own;
    bool executes = vms_waiter_exists() && replaces_caller(attributes) && access(path, X_OK) == 0;
    if (executes)
        vms_waiter_tell_exec(path, obstacle_in(environment));
    int error = posix_spawn(child, path, actions, attributes, argv, environment);
    if (executes)
        vms_waiter_tell_exec_failed(obstacle_in(environment));
    else if (!error)
        vms_waiter_tell_spawn(*child, path, obstacle_in(environment));
    return error;
}

__attribute__((used, section("__DATA,__interpose"))) static const void *const pairs[][2] = {
    {on_execve, execve},
    {on_posix_spawn, posix_spawn},
};
