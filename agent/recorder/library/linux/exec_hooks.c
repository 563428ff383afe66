/* The functions that start and end programs. They keep the library from a program that it would harm, and tell the
 * waiter what happens. They may run in a child of vfork or in a signal handler, so they work on the stack. */
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/recorder/library/linux/exec_environment.h"
#include "agent/recorder/library/linux/exec_program.h"
#include "agent/recorder/library/linux/hooks.h"
#include "agent/recorder/library/linux/kernel.h"
#include "agent/recorder/library/linux/next.h"
#include "agent/recorder/library/linux/ptracer.h"
#include "agent/recorder/library/waiter_calls.h"

struct call {
    enum { BY_PATH, BY_DESCRIPTOR, BY_FOLDER, BY_SYS_EXECVE, BY_SYS_EXECVEAT, AS_CHILD } way;
    struct vms_exec_program program;
    int flags;
    pid_t *child;
    const posix_spawnattr_t *attributes;
};

static int call_next(const struct call *call, char *const *environment)
{
    const struct vms_exec_program *program = &call->program;
    if (call->way == AS_CHILD)
        return (program->searches_path ? vms_next.posix_spawnp : vms_next.posix_spawn)(
            call->child, program->path, program->actions, call->attributes, program->argv, environment);
    if (call->way == BY_PATH)
        return (program->searches_path ? vms_next.execvpe : vms_next.execve)(program->path, program->argv, environment);
    if (call->way == BY_DESCRIPTOR)
        return vms_next.fexecve(program->folder, program->argv, environment);
    if (call->way == BY_SYS_EXECVE)
        return (int)vms_next.syscall(SYS_execve, program->path, program->argv, environment);
    if (call->way == BY_FOLDER && vms_next.execveat)
        return vms_next.execveat(program->folder, program->path, program->argv, environment, call->flags);
    return (int)vms_next.syscall(SYS_execveat, program->folder, program->path, program->argv, environment, call->flags);
}

static int start(const struct call *call)
{
    vms_hooks_prepare();
    struct vms_exec_verdict verdict = vms_exec_judge(&call->program);
    char *const *argv = call->program.argv, *const *environment = call->program.environment;
    if (!verdict.may_start)
        return call_next(call, environment);
    if (verdict.drops_library) {
        char **copy = alloca(vms_environment_entries(environment) * sizeof *copy);
        char *text = alloca(vms_environment_text_size(environment));
        vms_environment_drop_library(environment, verdict.obstacle, copy, text);
        environment = copy;
    } else if (call->way != AS_CHILD && vms_ptracer_is_chosen() && vms_environment_library(environment, &(size_t){0})) {
        char **copy = alloca((vms_environment_entries(environment) + 1) * sizeof *copy);
        char *setting = alloca(VMS_PTRACER_SETTING_SIZE);
        vms_ptracer_pass_on(environment, copy, setting);
        environment = copy;
    }
    const char *name = !*call->program.path && argv && *argv ? *argv : call->program.path;
    name = verdict.loaded ? verdict.loaded : name;
    if (call->way != AS_CHILD)
        vms_waiter_tell_exec(name, verdict.obstacle);
    int result = call_next(call, environment);
    if (call->way != AS_CHILD)
        vms_waiter_tell_exec_failed(verdict.obstacle);
    else if (result == 0)
        vms_waiter_tell_spawn(call->child ? *call->child : 0, name, verdict.obstacle);
    return result;
}

static int execute(const char *path, bool searches_path, char *const *argv, char *const *environment)
{
    return start(&(struct call){BY_PATH, .program = {AT_FDCWD, path, searches_path, argv, environment, NULL}});
}

int vms_exec_by_syscall(long number, int folder, const char *path, char *const *argv, char *const *environment,
                        int flags)
{
    return start(&(struct call){number == SYS_execve ? BY_SYS_EXECVE : BY_SYS_EXECVEAT,
                                .program = {folder, path, false, argv, environment, NULL}, .flags = flags});
}

/* For the functions whose arguments are a list that ends with NULL. */
static int execute_list(const char *path, bool searches_path, bool ends_with_environment, const char *first,
                        va_list rest)
{
    va_list counting;
    va_copy(counting, rest);
    size_t count = 0;
    for (const char *word = first; word; word = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char **argv = alloca((count + 1) * sizeof *argv);
    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, char *);
    return execute(path, searches_path, argv, ends_with_environment ? va_arg(rest, char *const *) : environ);
}

/* The C library starts the shell by itself, with `environ`. What keeps the library out of the shell, such as a chroot,
 * lasts, so the library is dropped from `environ` for good. */
static void prepare_shell(void)
{
    static char text[PATH_MAX];
    vms_hooks_prepare();
    struct vms_exec_verdict verdict =
        vms_exec_judge(&(struct vms_exec_program){AT_FDCWD, _PATH_BSHELL, false, NULL, environ, NULL});
    if (verdict.drops_library && vms_environment_text_size(environ) <= sizeof text)
        vms_environment_drop_library(environ, verdict.obstacle, environ, text);
    if (verdict.may_start)
        vms_waiter_tell_spawn(0, _PATH_BSHELL, verdict.obstacle);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's own names are reserved ones

VMS_EXPORT int execve(const char *path, char *const argv[], char *const environment[])
{
    return execute(path, false, argv, environment);
}

VMS_EXPORT int execv(const char *path, char *const argv[])
{
    return execute(path, false, argv, environ);
}

VMS_EXPORT int execvpe(const char *file, char *const argv[], char *const environment[])
{
    return execute(file, true, argv, environment);
}

VMS_EXPORT int execvp(const char *file, char *const argv[])
{
    return execute(file, true, argv, environ);
}

#define LIST_HOOK(name, searches_path, ends_with_environment)                               \
    VMS_EXPORT int name(const char *path, const char *first, ...)                           \
    {                                                                                       \
        va_list rest;                                                                       \
        va_start(rest, first);                                                              \
        int result = execute_list(path, searches_path, ends_with_environment, first, rest); \
        va_end(rest);                                                                       \
        return result;                                                                      \
    }

LIST_HOOK(execl, false, false)
LIST_HOOK(execlp, true, false)
LIST_HOOK(execle, false, true)

VMS_EXPORT int fexecve(int fd, char *const argv[], char *const environment[])
{
    return start(&(struct call){BY_DESCRIPTOR, .program = {fd, "", false, argv, environment, NULL}});
}

/* From glibc 2.34 on. */
// NOLINTNEXTLINE(readability-redundant-declaration)
VMS_EXPORT int execveat(int folder, const char *path, char *const argv[], char *const environment[], int flags);

int execveat(int folder, const char *path, char *const argv[], char *const environment[], int flags)
{
    return start(&(struct call){BY_FOLDER, .program = {folder, path, false, argv, environment, NULL}, .flags = flags});
}

VMS_EXPORT int posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const argv[], char *const environment[])
{
    return start(&(struct call){AS_CHILD, {AT_FDCWD, path, false, argv, environment, actions}, 0, child, attributes});
}

VMS_EXPORT int posix_spawnp(pid_t *child, const char *file, const posix_spawn_file_actions_t *actions,
                            const posix_spawnattr_t *attributes, char *const argv[], char *const environment[])
{
    return start(&(struct call){AS_CHILD, {AT_FDCWD, file, true, argv, environment, actions}, 0, child, attributes});
}

VMS_EXPORT int system(const char *command)
{
    prepare_shell();
    return vms_next.system(command);
}

VMS_EXPORT FILE *popen(const char *command, const char *mode)
{
    prepare_shell();
    return vms_next.popen(command, mode);
}

/* Shells and children of fork end in this way. */
VMS_EXPORT void _exit(int status) // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
{
    vms_hooks_prepare();
    vms_waiter_tell_exit();
    vms_next._exit(status);
    __builtin_unreachable();
}

VMS_EXPORT void _Exit(int status) // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
{
    _exit(status);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
