#include "common/net/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/file.h"
#include "common/base/units.h"

uint64_t vms_deadline_after(uint64_t timeout_ns)
{
    return vms_add(vms_monotonic_ns(), timeout_ns);
}

int vms_milliseconds_until(uint64_t deadline)
{
    if (deadline == UINT64_MAX)
        return -1;
    uint64_t now = vms_monotonic_ns();
    return deadline <= now ? 0 : (int)VMS_MIN((deadline - now) / VMS_MILLISECOND + 1, INT_MAX);
}

bool vms_fail_timed_out(struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_TIMED_OUT,
                    "check the network, and that vmagent is what listens there and is not stopped",
                    "the other side did not answer in time");
}

bool vms_fail_lost(struct vms_error *err, const char *reason)
{
    return vms_fail(err, VMS_ERR_UNREACHABLE, "check that vmagent still runs, look in its log, and try again",
                    "the connection was lost: %s", reason);
}

struct socket_stream {
    struct vms_stream stream;
    int fd;
};

static bool transfer(int fd, short direction, void *data, size_t size, uint64_t deadline, size_t *moved,
                     struct vms_error *err)
{
    for (;;) {
        ssize_t count = direction == POLLIN ? recv(fd, data, size, 0) : send(fd, data, size, MSG_NOSIGNAL);
        if (count > 0) {
            *moved = (size_t)count;
            return true;
        }
        if (count == 0 || (errno != EAGAIN && errno != EINTR))
            return vms_fail_lost(err, count ? strerror(errno) : "the other side closed it");
        struct pollfd wait = {.fd = fd, .events = direction};
        if (poll(&wait, 1, vms_milliseconds_until(deadline)) == 0)
            return vms_fail_timed_out(err);
    }
}

static bool socket_read(struct vms_stream *stream, void *data, size_t size, uint64_t deadline, size_t *moved,
                        struct vms_error *err)
{
    return transfer(((struct socket_stream *)stream)->fd, POLLIN, data, size, deadline, moved, err);
}

static bool socket_write(struct vms_stream *stream, const void *data, size_t size, uint64_t deadline, size_t *moved,
                         struct vms_error *err)
{
    return transfer(((struct socket_stream *)stream)->fd, POLLOUT, (void *)data, size, deadline, moved, err);
}

static void socket_destroy(struct vms_stream *stream)
{
    vms_close(&((struct socket_stream *)stream)->fd);
    free(stream);
}

struct vms_stream *vms_socket_stream_create(int fd)
{
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    struct socket_stream *socket = vms_alloc(1, sizeof *socket);
    *socket = (struct socket_stream){{socket_read, socket_write, socket_destroy}, fd};
    return &socket->stream;
}
