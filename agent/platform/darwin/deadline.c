#include "agent/platform/darwin/deadline.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "common/base/units.h"

enum { CLOCK_CHECK_MS = 100 };

ssize_t vms_read_before(int fd, void *data, size_t size, uint64_t deadline_ns)
{
    while (vms_monotonic_ns() < deadline_ns) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, CLOCK_CHECK_MS) <= 0)
            continue;
        ssize_t got = read(fd, data, size);
        if (got >= 0 || errno != EINTR)
            return got > 0 ? got : 0;
    }
    return -1;
}
