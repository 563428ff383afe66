#include "agent/doctor/isolate.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"

bool vms_receive_within(int fd, void *data, size_t size, uint64_t timeout_ns, bool *timed_out)
{
    *timed_out = false;
    for (size_t done = 0; done < size;) {
        int ready = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)(timeout_ns / VMS_MILLISECOND));
        *timed_out = ready == 0;
        ssize_t got = ready > 0 ? read(fd, (char *)data + done, size - done) : ready;
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}

static struct vms_finding cannot_start(void)
{
    struct vms_error err = {0};
    vms_fail_errno(&err, "start", "a child process");
    return vms_finding_from(VMS_BROKEN, &err);
}

struct vms_finding vms_isolate(struct vms_finding (*check)(const void *context), const void *context,
                               uint64_t timeout_ns)
{
    int pair[2];
    if (!vms_os_socket_pair(pair))
        return cannot_start();
    VMS_AUTO_CLOSE int reading = pair[0];
    VMS_AUTO_CLOSE int writing = pair[1];
    struct vms_finding finding;
    pid_t child = fork();
    if (child < 0)
        return cannot_start();
    if (child == 0) {
        struct vms_error ignored = {0};
        finding = check(context);
        _exit(vms_write_all(writing, &finding, sizeof finding, "the finding", &ignored) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    vms_close(&writing);
    bool timed_out;
    bool received = vms_receive_within(reading, &finding, sizeof finding, timeout_ns, &timed_out);
    if (timed_out)
        kill(child, SIGKILL);
    int status = vms_wait(child);
    if (received)
        return finding;
    if (timed_out)
        return vms_finding(VMS_BROKEN, "if the machine is very busy, try again; else look for a dialog on its screen",
                           "gave no answer in %s", vms_duration_label(timeout_ns).text);
    return vms_finding(VMS_BROKEN, VMS_HINT_OUR_FAULT, "crashed with status %d", status);
}
