#include "agent/platform/linux/stops/queries.h"

#include <fcntl.h>
#include <linux/major.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <termios.h>
#include <unistd.h>
#ifndef STATX_TYPE /* musl before 1.2.5 */
#include <linux/stat.h>
#endif

#include "common/base/file.h"
#include "common/base/text.h"

enum { LONGEST_FILE = 256 };

struct question {
    pid_t thread;
    int fd;
    bool clears_error;
};

/* "NUMBER ARGUMENT... STACK INSTRUCTION" */
bool vms_call_parse(const char *text, struct vms_call *call)
{
    uint64_t words[1 + VMS_CALL_ARGUMENTS + 2];
    for (size_t i = 0; i < VMS_COUNT(words); i++) {
        char *end;
        if (*text < '0' || *text > '9')
            return false;
        words[i] = strtoull(text, &end, 0);
        text = end + (*end == ' ');
    }
    *call = (struct vms_call){words[0], .sp = words[VMS_CALL_ARGUMENTS + 1], .pc = words[VMS_CALL_ARGUMENTS + 2]};
    memcpy(call->arguments, words + 1, sizeof call->arguments);
    return true;
}

static int socket_number(int socket, int option)
{
    int value = 0;
    getsockopt(socket, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

static uint64_t socket_timeout(int socket, int option)
{
    struct timeval value = {0};
    getsockopt(socket, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return (uint64_t)VMS_MIN(value.tv_sec, INT32_MAX) * VMS_SECOND + (uint64_t)value.tv_usec * 1000;
}

static void describe_socket(int socket, bool clears_error, struct vms_descriptor *descriptor)
{
    descriptor->socket_type = socket_number(socket, SO_TYPE);
    descriptor->domain = socket_number(socket, SO_DOMAIN);
    descriptor->send_timeout_ns = socket_timeout(socket, SO_SNDTIMEO);
    descriptor->receive_timeout_ns = socket_timeout(socket, SO_RCVTIMEO);
    if (descriptor->socket_type == SOCK_STREAM)
        descriptor->least_read = socket_number(socket, SO_RCVLOWAT);
    if (clears_error)
        socket_number(socket, SO_ERROR);
}

static void describe_terminal(int terminal, struct vms_descriptor *descriptor)
{
    struct termios modes;
    if (tcgetattr(terminal, &modes) != 0 || (modes.c_lflag & ICANON))
        return;
    descriptor->least_read = modes.c_cc[VMIN];
    descriptor->receive_timeout_ns = modes.c_cc[VTIME] * VMS_SECOND / 10;
}

/* These settings show only through a copy of the descriptor. */
static void describe_copy(const struct vms_proc *proc, const struct question *question, uint64_t inode,
                          struct vms_descriptor *descriptor)
{
    VMS_AUTO_CLOSE int process = (int)syscall(VMS_PIDFD_OPEN, proc->pid, 0);
    VMS_AUTO_CLOSE int copy = (int)syscall(VMS_PIDFD_GETFD, process, question->fd, 0);
    struct stat status;
    if (copy < 0 || fstat(copy, &status) != 0 || status.st_ino != inode)
        return;
    if (descriptor->kind == VMS_DESCRIPTOR_SOCKET)
        describe_socket(copy, question->clears_error, descriptor);
    else
        describe_terminal(copy, descriptor);
}

/* Consoles, serial lines, /dev/tty and the program's end of a pseudo-terminal. */
static bool is_terminal(const struct statx *status)
{
    enum { USB_MODEM_MAJOR = 166, USB_SERIAL_MAJOR = 188, PTMX_MINOR = 2 };
    unsigned major = S_ISCHR(status->stx_mode) ? status->stx_rdev_major : 0;
    return major == TTY_MAJOR || major == UNIX98_PTY_SLAVE_MAJOR || major == USB_MODEM_MAJOR ||
           major == USB_SERIAL_MAJOR || (major == TTYAUX_MAJOR && status->stx_rdev_minor < PTMX_MINOR);
}

static enum vms_descriptor_kind kind_of(const struct statx *status)
{
    if (S_ISCHR(status->stx_mode))
        return status->stx_rdev_major == MEM_MAJOR ? VMS_DESCRIPTOR_MEMORY_DEVICE : VMS_DESCRIPTOR_DEVICE;
    if (S_ISSOCK(status->stx_mode))
        return VMS_DESCRIPTOR_SOCKET;
    return S_ISFIFO(status->stx_mode) ? VMS_DESCRIPTOR_PIPE : VMS_DESCRIPTOR_FILE;
}

static void describe(const struct vms_proc *proc, const struct question *question, struct vms_descriptor *descriptor)
{
    VMS_AUTO_FREE char *link = vms_format("task/%d/fd/%d", question->thread, question->fd);
    VMS_AUTO_FREE char *details = vms_format("task/%d/fdinfo/%d", question->thread, question->fd);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    struct statx status;
    /* No file server is asked: it may be the very process that is stopped. */
    if (syscall(SYS_statx, proc->folder, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) != 0 ||
        !vms_proc_read(proc->folder, details, LONGEST_FILE, &text))
        return;
    const char *flags = strstr(vms_buffer_text(&text), "flags:");
    descriptor->kind = kind_of(&status);
    descriptor->is_nonblocking = flags && (strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
    if ((descriptor->kind == VMS_DESCRIPTOR_SOCKET || is_terminal(&status)) && !descriptor->is_nonblocking)
        describe_copy(proc, question, status.stx_ino, descriptor);
}

bool vms_query_call(const struct vms_proc *proc, pid_t thread, struct vms_call *call)
{
    VMS_AUTO_FREE char *path = vms_format("task/%d/syscall", thread);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    *call = (struct vms_call){0};
    return vms_proc_read(proc->folder, path, LONGEST_FILE, &text) && vms_call_parse(vms_buffer_text(&text), call);
}

struct vms_descriptor vms_query_descriptor(const struct vms_proc *proc, pid_t thread, int fd, bool clears_error)
{
    struct vms_descriptor descriptor = {0};
    describe(proc, &(struct question){thread, fd, clears_error}, &descriptor);
    return descriptor;
}
