#include "agent/recorder/library/linux/exec_program.h"

#include <alloca.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/recorder/abi/linux/executable.h"
#include "agent/recorder/library/keeper_calls.h"
#include "agent/recorder/library/linux/exec_environment.h"
#include "agent/recorder/library/linux/spare_stack.h"
#include "agent/recorder/library/os.h"
#include "agent/recorder/library/waiter_calls.h"

#define DEFAULT_PATH "/bin:/usr/bin"

/* One of posix_spawn's file actions, as glibc has laid it out since it got those that change the folder. */
struct file_action {
    enum { CHANGE_TO_PATH = 3, CHANGE_TO_DESCRIPTOR } kind;
    union {
        const char *path;
        int fd;
        char largest[3 * sizeof(void *)];
    };
};

static bool is_executable(const char *path)
{
    return vms_executable_exists(AT_FDCWD, path);
}

/* This is asked as the real user, and so without the capabilities that exec is going to drop. */
static bool is_readable(const char *path)
{
    return syscall(SYS_faccessat, AT_FDCWD, path, R_OK) == 0;
}

/* No more than is needed, since a signal handler or a child of clone may have little stack. */
static size_t room_for_search(const char *folders, size_t name_length)
{
    size_t size = (folders ? strlen(folders) : 0) + name_length + 2;
    return size < PATH_MAX ? size : PATH_MAX;
}

/* Leaves the first that fits in `path`, which has that room. An empty folder is the current one. */
static bool search(const char *folders, const char *name, size_t name_length, bool (*fits)(const char *), char *path)
{
    for (; folders; folders++) {
        size_t length = strcspn(folders, ":");
        if (length + name_length + 2 <= PATH_MAX) {
            char *end = length ? stpcpy(mempcpy(path, folders, length), "/") : path;
            *(char *)mempcpy(end, name, name_length) = '\0';
            if (fits(path))
                return true;
        }
        folders += length;
        if (!*folders)
            break;
    }
    return false;
}

static bool has_our_endpoint(const char *setting)
{
    return vms_own_keeper() && strtoull(setting, NULL, 16) == vms_own_keeper()->name;
}

static enum vms_obstacle obstacle_in_environment(char *const *environment, bool has_library)
{
    const char *preloaded = vms_environment_value(environment, "LD_PRELOAD=");
    const char *inherited = vms_environment_value(environment, VMS_OBSTACLE_VARIABLE "=");
    const char *endpoint = vms_environment_value(environment, VMS_KEEPER_VARIABLE "=");
    if (preloaded && vms_names_sanitizer(preloaded))
        return VMS_OBSTACLE_SANITIZER;
    if (!has_library && inherited && vms_obstacle_of_letter(*inherited))
        return vms_obstacle_of_letter(*inherited);
    if (!has_library || !endpoint)
        return VMS_OBSTACLE_ENVIRONMENT;
    return has_our_endpoint(endpoint) ? VMS_OBSTACLE_NONE : VMS_OBSTACLE_OTHER_RUN;
}

static enum vms_obstacle obstacle_to_loading(char *const *environment, const char *library, size_t length)
{
    if (syscall(SYS_geteuid) != syscall(SYS_getuid) || syscall(SYS_getegid) != syscall(SYS_getgid))
        return VMS_OBSTACLE_CHANGED_IDS;
    const char *folders = memchr(library, '/', length) ? "" : vms_environment_value(environment, "LD_LIBRARY_PATH=");
    char *path = alloca(room_for_search(folders, length));
    return search(folders, library, length, is_readable, path) ? VMS_OBSTACLE_NONE : VMS_OBSTACLE_NO_LIBRARY;
}

/* A static program ignores the library, but would hand it on to its own children unchecked. */
static bool may_keep_library(enum vms_obstacle obstacle)
{
    return obstacle == VMS_OBSTACLE_NONE || obstacle == VMS_OBSTACLE_ENVIRONMENT || obstacle == VMS_OBSTACLE_OTHER_RUN;
}

/* The folder that the path is relative to. The caller closes it unless it is the program's own. */
static int open_folder(const struct vms_exec_program *program)
{
    int folder = program->folder;
    for (int i = 0; program->actions && *program->path != '/' && i < program->actions->__used; i++) {
        const struct file_action *action = (const struct file_action *)program->actions->__actions + i;
        if (action->kind != CHANGE_TO_PATH && action->kind != CHANGE_TO_DESCRIPTOR)
            continue;
        bool by_path = action->kind == CHANGE_TO_PATH;
        int changed =
            (int)syscall(SYS_openat, by_path ? folder : action->fd, by_path ? action->path : ".", O_PATH | O_CLOEXEC);
        if (folder != program->folder)
            syscall(SYS_close, folder);
        folder = changed;
    }
    return folder;
}

static enum vms_obstacle obstacle_in_program(const struct vms_exec_program *program, int folder, const char *path,
                                             const char **loaded)
{
    struct vms_executable executable = vms_executable_examine(folder, path);
    if (executable.obstacle)
        return executable.obstacle;
    if (vms_environment_value(program->environment, "LD_TRACE_LOADED_OBJECTS="))
        return VMS_OBSTACLE_NOT_RUN;
    if (!executable.is_loader || *executable.interpreter)
        return VMS_OBSTACLE_NONE;
    return vms_executable_examine_loaded(program->actions ? folder : AT_FDCWD, (const char *const *)program->argv,
                                         loaded);
}

static struct vms_exec_verdict examine(const struct vms_exec_program *program, int folder, const char *library,
                                       size_t length)
{
    const char *folders = vms_environment_value(environ, "PATH="), *path = program->path;
    if (program->searches_path && !strchr(path, '/')) {
        folders = folders ? folders : DEFAULT_PATH;
        char *found = alloca(room_for_search(folders, strlen(path)));
        if (!search(folders, path, strlen(path), is_executable, found))
            return (struct vms_exec_verdict){0};
        path = found;
    } else if (!vms_executable_exists(folder, path)) {
        return (struct vms_exec_verdict){0};
    }
    struct vms_exec_verdict verdict = {.may_start = true};
    enum vms_obstacle obstacles[] = {obstacle_in_program(program, folder, path, &verdict.loaded),
                                     obstacle_in_environment(program->environment, library), VMS_OBSTACLE_NONE};
    if (library)
        obstacles[2] = obstacle_to_loading(program->environment, library, length);
    for (size_t i = 0; i < sizeof obstacles / sizeof *obstacles; i++) {
        verdict.obstacle = verdict.obstacle ? verdict.obstacle : obstacles[i];
        verdict.drops_library |= library && !may_keep_library(obstacles[i]);
    }
    return verdict;
}

struct judgement {
    const struct vms_exec_program *program;
    struct vms_exec_verdict verdict;
};

VMS_OWN_FRAME static void judge(void *context)
{
    struct judgement *judgement = context;
    const struct vms_exec_program *program = judgement->program;
    size_t length = 0;
    const char *library = vms_environment_library(program->environment, &length);
    if (!program->path || (!library && !vms_waiter_exists()))
        return;
    int folder = open_folder(program);
    judgement->verdict = examine(program, folder, library, length);
    if (folder != program->folder)
        syscall(SYS_close, folder);
}

struct vms_exec_verdict vms_exec_judge(const struct vms_exec_program *program)
{
    struct judgement judgement = {.program = program};
    vms_spare_stack_call(judge, &judgement);
    return judgement.verdict;
}
