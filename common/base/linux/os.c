#include "common/base/os.h"

#include <sys/socket.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/units.h"

const char vms_os_name[] = "Linux";
const char vms_os_system_state_folder[] = "/var/lib/vmsnap";
const short vms_os_spawn_flags = 0;

char *vms_os_user_state_folder(const char *home)
{
    const char *data = getenv("XDG_DATA_HOME");
    return data && *data == '/' ? vms_format("%s/vmsnap", data) : vms_format("%s/.local/share/vmsnap", home);
}

char *vms_os_executable_path(void)
{
    return realpath("/proc/self/exe", NULL);
}

char *vms_os_restart_path(void)
{
    return vms_strdup("/proc/self/exe");
}

bool vms_os_sync(int fd)
{
    return fsync(fd) == 0;
}

bool vms_os_socket_pair(int fds[2])
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) == 0;
}

void vms_os_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

uint64_t vms_os_condition_clock_ns(void)
{
    return vms_monotonic_ns();
}
