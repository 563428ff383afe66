#include "agent/recorder/library/darwin/exec_environment.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/recorder/abi/darwin/layout.h"
#include "agent/recorder/abi/table.h"
#include "agent/recorder/library/keeper_calls.h"

enum { SETTINGS = 3, LONGEST_SETTING = 128 };

static const char *const setting_names[SETTINGS] = {VMS_KEEPER_VARIABLE, VMS_SAMPLE_VARIABLE, "VMSNAP_TABLE_MIB"};
/* As "NAME=VALUE", or empty. They are copies, since a program may overwrite its environment. */
static char settings[SETTINGS][LONGEST_SETTING];
static char library[PATH_MAX];
static bool is_handed_on;

static const char *value_in(const char *variable, const char *name)
{
    size_t length = strlen(name);
    return strncmp(variable, name, length) == 0 && variable[length] == '=' ? variable + length + 1 : NULL;
}

static const char *look_up(char *const *variables, const char *name)
{
    const char *value = NULL;
    for (; !value && variables && *variables; variables++)
        value = value_in(*variables, name);
    return value;
}

static bool is_ours(const char *entry, size_t length)
{
    static const char ending[] = "/" VMS_RECORDER_LIBRARY;
    return length >= strlen(ending) && memcmp(entry + length - strlen(ending), ending, strlen(ending)) == 0;
}

/* Appends the other libraries of a list to the one that starts at `start`, and returns its new end. */
static char *append_others(const char *start, char *end, const char *list)
{
    for (size_t length; list && *list; list += length + (list[length] == ':')) {
        length = strcspn(list, ":");
        if (!length || is_ours(list, length))
            continue;
        if (end != start)
            *end++ = ':';
        end = (char *)memcpy(end, list, length) + length;
    }
    *end = '\0';
    return end;
}

static void remember(const char *libraries)
{
    for (size_t length; *libraries; libraries += length + (libraries[length] == ':')) {
        length = strcspn(libraries, ":");
        if (!*library && length < sizeof library && is_ours(libraries, length))
            memcpy(library, libraries, length);
    }
    for (size_t i = 0; i < SETTINGS; i++) {
        const char *value = getenv(setting_names[i]);
        if (value && strlen(setting_names[i]) + strlen(value) + sizeof "=" <= LONGEST_SETTING)
            stpcpy(stpcpy(stpcpy(settings[i], setting_names[i]), "="), value);
    }
}

void vms_exec_hide_library(void)
{
    const char *libraries = getenv(VMS_INSERT_VARIABLE);
    if (!libraries || !vms_own_keeper())
        return;
    remember(libraries);
    is_handed_on = getenv(VMS_FOLLOW_VARIABLE) != NULL;
    if (is_handed_on)
        return;
    char *others = malloc(strlen(libraries) + 1);
    if (others && append_others(others, others, libraries) != others)
        setenv(VMS_INSERT_VARIABLE, others, 1);
    else
        unsetenv(VMS_INSERT_VARIABLE);
    free(others);
    unsetenv(VMS_KEEPER_VARIABLE);
}

/* The keeper reads the program's signature, which takes more than a process may do on its way to an exec. */
static enum vms_obstacle judge(const char *path)
{
    struct stat status;
    if (access(library, R_OK) != 0)
        return VMS_OBSTACLE_NO_LIBRARY;
    if (getuid() != geteuid() || getgid() != getegid())
        return VMS_OBSTACLE_CHANGED_IDS;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return VMS_OBSTACLE_NOT_A_PROGRAM;
    if (status.st_mode & S_ISUID && status.st_uid != getuid())
        return VMS_OBSTACLE_SETUID;
    if (status.st_mode & S_ISGID && status.st_gid != getgid())
        return VMS_OBSTACLE_SETGID;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int program = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    enum vms_load_verdict verdict = program < 0 ? VMS_VERDICT_UNKNOWN : vms_keeper_judge(program);
    if (program >= 0)
        close(program);
    pthread_setcancelstate(cancel_state, NULL);
    bool loads = verdict == VMS_VERDICT_LOADS || (is_handed_on && verdict != VMS_VERDICT_CANNOT_LOAD);
    return loads ? VMS_OBSTACLE_NONE : VMS_OBSTACLE_CANNOT_LOAD;
}

/* Replaces the variables with a copy that has the recorder's, or that lacks them. */
static bool rewrite(struct vms_exec_environment *environment, bool with_recorder)
{
    char *const *old = environment->variables;
    const char *libraries = look_up(old, VMS_INSERT_VARIABLE);
    size_t count = 0, kept = 0;
    while (old && old[count])
        count++;
    size_t room = count + SETTINGS + 2;
    size_t size =
        room * sizeof *old + sizeof VMS_INSERT_VARIABLE "=:" + strlen(library) + (libraries ? strlen(libraries) : 0);
    char **variables = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (variables == MAP_FAILED)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!value_in(old[i], VMS_INSERT_VARIABLE) && !value_in(old[i], VMS_KEEPER_VARIABLE))
            variables[kept++] = old[i];
    for (size_t i = 0; with_recorder && i < SETTINGS; i++)
        if (*settings[i] && !look_up(variables, setting_names[i]))
            variables[kept++] = settings[i];
    char *inserted = (char *)(variables + room), *list = stpcpy(inserted, VMS_INSERT_VARIABLE "=");
    if (append_others(list, stpcpy(list, with_recorder ? library : ""), libraries) != list)
        variables[kept] = inserted;
    *environment = (struct vms_exec_environment){variables, environment->obstacle, variables, size};
    return true;
}

static void prepare(struct vms_exec_environment *environment, const char *path, bool replaces)
{
    const char *endpoint = look_up(environment->variables, VMS_KEEPER_VARIABLE);
    if (!*library || (endpoint && strcmp(endpoint, value_in(settings[0], VMS_KEEPER_VARIABLE) ?: "") != 0)) {
        /* Another `vmagent run` has judged it. */
        environment->obstacle = endpoint ? VMS_OBSTACLE_OTHER_RUN : VMS_OBSTACLE_NOT_FOLLOWED;
    } else if (!endpoint && !replaces) {
        environment->obstacle = VMS_OBSTACLE_NOT_FOLLOWED;
    } else {
        environment->obstacle = judge(path);
        bool loads = environment->obstacle == VMS_OBSTACLE_NONE;
        if ((loads || endpoint) && !rewrite(environment, loads) && !endpoint)
            environment->obstacle = VMS_OBSTACLE_NOT_FOLLOWED;
    }
}

struct vms_exec_environment vms_exec_environment_for(const char *path, char *const *variables, bool replaces)
{
    int saved_errno = errno;
    struct vms_exec_environment environment = {.variables = variables};
    prepare(&environment, path, replaces);
    errno = saved_errno;
    return environment;
}

void vms_exec_environment_deinit(struct vms_exec_environment *environment)
{
    int saved_errno = errno;
    if (environment->memory)
        munmap(environment->memory, environment->size);
    errno = saved_errno;
}
