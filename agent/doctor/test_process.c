#include "agent/doctor/test_process.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/child.h"
#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"
#include "common/base/units.h"

#define START_TIMEOUT (30 * VMS_SECOND)
#define EXIT_TIMEOUT (5 * VMS_SECOND)

/* It is ready once it has written the expected figures, or, if it `echoes`, the one byte that it is sent. */
static bool start(const char *const *argv, bool echoes, struct vms_selftest_process **out, struct vms_error *err)
{
    int pair[2];
    if (!vms_os_socket_pair(pair))
        return vms_fail_errno(err, "start", argv[0]);
    VMS_AUTO_FREE struct vms_selftest_process *test_process = vms_alloc(1, sizeof *test_process);
    VMS_AUTO_CLOSE int ours = pair[0];
    struct vms_spawn spawn = {.path = argv[0], .argv = argv, .fds = {pair[1], pair[1], STDERR_FILENO, VMS_SPAWN_NULL}};
    bool started = (!echoes || write(ours, "", 1) == 1 || vms_fail_errno(err, "start", argv[0])) &&
                   vms_spawn(&spawn, &test_process->pid, err);
    vms_close(&pair[1]);
    if (!started)
        return false;
    size_t size = echoes ? 1 : sizeof test_process->expected;
    if (!vms_socket_receive(ours, &test_process->expected, size, NULL, vms_monotonic_ns() + START_TIMEOUT)) {
        bool timed_out = errno == ETIMEDOUT;
        kill(test_process->pid, SIGKILL);
        int status = vms_wait(test_process->pid);
        static const char hint[] = "see what it printed above, and install vmsnap again if a file is missing";
        return timed_out ? vms_fail(err, VMS_ERR_TIMED_OUT, hint, "the test program hangs as it starts")
                         : vms_fail(err, VMS_ERR_FAILED, hint, "the test program ended with status %d", status);
    }
    test_process->socket = ours;
    ours = -1;
    *out = test_process;
    test_process = NULL;
    return true;
}

bool vms_selftest_process_start(const char *const *argv, struct vms_selftest_process **out, struct vms_error *err)
{
    return start(argv, false, out, err);
}

bool vms_selftest_process_start_echo(const char *path, struct vms_selftest_process **out, struct vms_error *err)
{
    return start((const char *const[]){path, NULL}, true, out, err);
}

void vms_selftest_process_destroy(struct vms_selftest_process *test_process)
{
    if (!test_process)
        return;
    char nothing;
    /* It is given the time to reap its child, which ends with its input. */
    if (test_process->expected.sharer && shutdown(test_process->socket, SHUT_WR) == 0)
        vms_socket_receive(test_process->socket, &nothing, 1, NULL, vms_monotonic_ns() + EXIT_TIMEOUT);
    kill(test_process->pid, SIGKILL); /* a source that crashed may have left it suspended */
    vms_wait(test_process->pid);
    vms_close(&test_process->socket);
    free(test_process);
}
