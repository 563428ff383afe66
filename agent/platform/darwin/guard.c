#include "agent/platform/darwin/guard.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"

bool vms_guard_start(struct vms_guard *guard, void (*clean_up)(const void *context), const void *context,
                     struct vms_error *err)
{
    int ends[2];
    if (!vms_os_socket_pair(ends))
        return vms_fail_errno(err, "create", "a socket pair");
    VMS_AUTO_CLOSE int ours = ends[0];
    VMS_AUTO_CLOSE int theirs = ends[1];
    pid_t child = fork();
    if (child < 0)
        return vms_fail_errno(err, "start", "a process");
    if (child == 0) {
        vms_close(&ours);
        for (char nothing; read(theirs, &nothing, 1) < 0 && errno == EINTR;) {
        }
        clean_up(context);
        _exit(EXIT_SUCCESS);
    }
    setpgid(child, child);
    *guard = (struct vms_guard){child, ours};
    ours = -1;
    return true;
}

void vms_guard_dismiss(struct vms_guard *guard)
{
    if (!guard->child)
        return;
    kill(guard->child, SIGKILL);
    vms_wait(guard->child);
    vms_close(&guard->socket);
    *guard = (struct vms_guard){0};
}
