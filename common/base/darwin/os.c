#include "common/base/os.h"

#include <fcntl.h>
#include <limits.h>
#include <mach-o/dyld.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/units.h"

const char vms_os_name[] = "macOS";
const char vms_os_system_state_folder[] = "/var/db/vmsnap";
const short vms_os_spawn_flags = POSIX_SPAWN_CLOEXEC_DEFAULT;

char *vms_os_user_state_folder(const char *home)
{
    return vms_format("%s/Library/Application Support/vmsnap", home);
}

char *vms_os_executable_path(void)
{
    char path[PATH_MAX];
    uint32_t size = sizeof path;
    return _NSGetExecutablePath(path, &size) == 0 ? realpath(path, NULL) : NULL;
}

char *vms_os_restart_path(void)
{
    return vms_os_executable_path();
}

bool vms_os_sync(int fd)
{
    /* Network file systems refuse the full flush. */
    return fcntl(fd, F_FULLFSYNC) == 0 || fsync(fd) == 0;
}

bool vms_os_socket_pair(int fds[2])
{
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, fds) != 0)
        return false;
    fcntl(fds[0], F_SETFD, FD_CLOEXEC);
    fcntl(fds[1], F_SETFD, FD_CLOEXEC);
    return true;
}

/* There is no choice of clock, but a wait turns its deadline into a length as it begins. */
void vms_os_condition_init(pthread_cond_t *condition)
{
    pthread_cond_init(condition, NULL);
}

uint64_t vms_os_condition_clock_ns(void)
{
    return vms_wall_clock_ns();
}
