#include "agent/platform/linux/stops/inquiry.h"

#include <fcntl.h>
#include <linux/major.h>
#include <signal.h>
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
#include "common/base/spawn.h"
#include "common/base/text.h"

enum { LONGEST_FILE = 256 };

enum subject { CALL, DESCRIPTOR, DESCRIPTOR_LESS_ERROR };

struct question {
    enum subject subject;
    pid_t thread;
    int fd;
};

struct answer {
    bool has_call;
    struct vms_call call;
    struct vms_descriptor descriptor;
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
        describe_socket(copy, question->subject == DESCRIPTOR_LESS_ERROR, descriptor);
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

static void find_answer(const struct vms_proc *proc, const struct question *question, struct answer *answer)
{
    memset(answer, 0, sizeof *answer);
    if (question->subject != CALL) {
        describe(proc, question, &answer->descriptor);
        return;
    }
    VMS_AUTO_FREE char *path = vms_format("task/%d/syscall", question->thread);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    answer->has_call =
        vms_proc_read(proc->folder, path, LONGEST_FILE, &text) && vms_call_parse(vms_buffer_text(&text), &answer->call);
}

/* It ends with the worker and no sooner, since a worker that is told to end may still have a call to mend. */
static void serve(const struct vms_proc *proc, int socket)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (struct question question; recv(socket, &question, sizeof question, 0) == sizeof question;) {
        struct answer answer;
        find_answer(proc, &question, &answer);
        send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
    }
    _exit(EXIT_SUCCESS);
}

void vms_inquiry_init(struct vms_inquiry *inquiry, const struct vms_proc *proc)
{
    *inquiry = (struct vms_inquiry){.proc = proc, .socket = -1};
    int sockets[2];
    if (geteuid() != 0 || proc->user == 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return;
    pid_t child = fork();
    if (child == 0) {
        close(sockets[0]);
        serve(proc, sockets[1]);
    }
    close(sockets[1]);
    inquiry->socket = sockets[0];
    inquiry->root_helper = VMS_MAX(child, 0);
}

void vms_inquiry_deinit(struct vms_inquiry *inquiry)
{
    vms_close(&inquiry->socket);
    if (inquiry->root_helper)
        vms_wait(inquiry->root_helper);
}

static struct answer ask(struct vms_inquiry *inquiry, struct question question)
{
    struct answer answer;
    if (!inquiry->root_helper || send(inquiry->socket, &question, sizeof question, MSG_NOSIGNAL) != sizeof question ||
        recv(inquiry->socket, &answer, sizeof answer, 0) != sizeof answer)
        find_answer(inquiry->proc, &question, &answer);
    return answer;
}

bool vms_inquire_call(struct vms_inquiry *inquiry, pid_t thread, struct vms_call *call)
{
    struct answer answer = ask(inquiry, (struct question){CALL, thread, -1});
    *call = answer.call;
    return answer.has_call;
}

struct vms_descriptor vms_inquire_descriptor(struct vms_inquiry *inquiry, pid_t thread, int fd, bool clears_error)
{
    return ask(inquiry, (struct question){clears_error ? DESCRIPTOR_LESS_ERROR : DESCRIPTOR, thread, fd}).descriptor;
}
