#include "common/base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/text.h"

extern char **environ; // NOLINT(readability-redundant-declaration): macOS declares it nowhere

static void init_attributes(posix_spawnattr_t *attributes, bool own_group)
{
    sigset_t signals;
    posix_spawnattr_init(attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(attributes, &signals);
    int flags = vms_os_spawn_flags | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
    posix_spawnattr_setflags(attributes, (short)(own_group ? flags | POSIX_SPAWN_SETPGROUP : flags));
}

bool vms_spawn(const struct vms_spawn *spawn, pid_t *pid, struct vms_error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int copies[VMS_SPAWN_FDS], result = 0;
    for (int i = 0; i < VMS_SPAWN_FDS; i++) {
        /* Copied out of the way first, so that placing one cannot overwrite the next. */
        copies[i] = spawn->fds[i] == VMS_SPAWN_NULL ? -1 : fcntl(spawn->fds[i], F_DUPFD_CLOEXEC, VMS_SPAWN_FDS);
        if (copies[i] >= 0)
            posix_spawn_file_actions_adddup2(&actions, copies[i], i);
        else if (spawn->fds[i] == VMS_SPAWN_NULL || errno == EBADF)
            posix_spawn_file_actions_addopen(&actions, i, "/dev/null", O_RDWR, 0);
        else
            result = errno;
    }
    posix_spawnattr_t attributes;
    init_attributes(&attributes, spawn->own_group);
    char *const *environment = spawn->environment ? (char *const *)spawn->environment : environ;
    if (!result)
        result = posix_spawnp(pid, spawn->path, &actions, &attributes, (char *const *)spawn->argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    for (int i = 0; i < VMS_SPAWN_FDS; i++)
        vms_close(&copies[i]);
    errno = result;
    return !result || vms_fail_errno(err, "start", spawn->path);
}

int vms_wait(pid_t pid)
{
    int status = 0;
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return EXIT_FAILURE;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

char *vms_installed_path(const char *relative)
{
    VMS_AUTO_FREE char *self = vms_os_executable_path();
    if (!self)
        return NULL;
    VMS_AUTO_FREE char *path = vms_format("%.*s%s", (int)(vms_basename(self) - self), self, relative);
    return realpath(path, NULL);
}
