#include "common/base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"
#include "common/base/units.h"

enum { CLOCK_CHECK_MS = 100 };

union one_descriptor {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

bool vms_child_start(struct vms_child *child, void (*body)(int socket, void *context), void *context,
                     struct vms_error *err)
{
    int ends[2];
    if (!vms_os_socket_pair(ends))
        return vms_fail_errno(err, "start", "a child process");
    VMS_AUTO_CLOSE int ours = ends[0];
    VMS_AUTO_CLOSE int theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return vms_fail_errno(err, "start", "a child process");
    if (pid == 0) {
        close(ours);
        body(theirs, context);
        _exit(EXIT_SUCCESS);
    }
    *child = (struct vms_child){pid, ours};
    ours = -1;
    return true;
}

int vms_child_finish(struct vms_child *child)
{
    if (!child->pid)
        return 0;
    shutdown(child->socket, SHUT_RDWR); /* closing would not do, if a later child has inherited our end */
    close(child->socket);
    int status = vms_wait(child->pid);
    *child = (struct vms_child){0};
    return status;
}

int vms_child_kill(struct vms_child *child)
{
    /* A caller that waits for any child may have reaped it, and its pid may be in use again. */
    if (child->pid && waitid(P_PID, (id_t)child->pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0)
        kill(child->pid, SIGKILL);
    return vms_child_finish(child);
}

bool vms_socket_send(int socket, const void *data, size_t size, int fd)
{
    for (size_t done = 0; done < size;) {
        union one_descriptor control = {.header = {.cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
        struct iovec rest = {(char *)data + done, size - done};
        struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
        if (fd >= 0 && !done) {
            control.header.cmsg_len = CMSG_LEN(sizeof fd);
            memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
            message.msg_control = &control;
            message.msg_controllen = sizeof control.space;
        }
        ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

static bool await_bytes(int socket, uint64_t deadline_ns)
{
    while (vms_monotonic_ns() < deadline_ns)
        if (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, CLOCK_CHECK_MS) > 0)
            return true;
    errno = ETIMEDOUT;
    return false;
}

/* Keeps the first one. Padding may leave room for a second. */
static void take_descriptors(struct msghdr *message, int *fd)
{
    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return;
    size_t length = VMS_MIN((size_t)header->cmsg_len, sizeof(union one_descriptor));
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= length; at += sizeof(int)) {
        int received;
        memcpy(&received, CMSG_DATA(header) + at, sizeof received);
        if (fd && *fd < 0 && fcntl(received, F_SETFD, FD_CLOEXEC) == 0)
            *fd = received;
        else
            close(received);
    }
}

bool vms_socket_receive(int socket, void *data, size_t size, int *fd, uint64_t deadline_ns)
{
    if (fd)
        *fd = -1;
    for (size_t done = 0; done < size;) {
        union one_descriptor control;
        struct iovec rest = {(char *)data + done, size - done};
        struct msghdr message = {
            .msg_iov = &rest, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control.space};
        if (deadline_ns != VMS_NO_DEADLINE && !await_bytes(socket, deadline_ns))
            return false;
        ssize_t got = recvmsg(socket, &message, 0);
        if (got == 0)
            errno = EPIPE;
        if (got <= 0 && errno != EINTR)
            return false;
        if (got > 0) {
            take_descriptors(&message, fd);
            done += (size_t)got;
        }
    }
    return true;
}

void vms_error_sanitize(struct vms_error *err)
{
    if (err->code < VMS_ERR_FAILED || err->code > VMS_ERR_OVER_BUDGET)
        err->code = VMS_ERR_FAILED;
    err->message[sizeof err->message - 1] = err->hint[sizeof err->hint - 1] = err->agent[0] = '\0';
}
