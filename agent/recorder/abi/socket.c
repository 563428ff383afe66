#include "agent/recorder/abi/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#ifndef MSG_CMSG_CLOEXEC
#define MSG_CMSG_CLOEXEC 0
#endif

/* The most that a message can carry. macOS leaves those that find no room open, with their numbers untold. */
enum { MOST_DESCRIPTORS = 512 };

union control {
    struct cmsghdr header;
    char room[sizeof(struct cmsghdr) + (MOST_DESCRIPTORS + 2) * sizeof(int)];
};

static bool always(void)
{
    return true;
}

bool (*vms_recorder_socket_may_call)(void) = always;

bool vms_keeper_endpoint_from_environment(struct vms_keeper_endpoint *endpoint)
{
    enum { NAME, SECRET, USER, WAITER, TALLY, KEEPER, KEEPER_START, FIELDS };
    uint64_t fields[FIELDS] = {0};
    char *text = getenv(VMS_KEEPER_VARIABLE);
    int count = 0;
    for (; text && *text && count < FIELDS; text += *text == ':')
        fields[count++] = strtoull(text, &text, 16);
    if (count <= USER || *text || fields[WAITER] > VMS_WAITER_SEARCHES)
        return false;
    *endpoint = (struct vms_keeper_endpoint){fields[NAME],
                                             fields[SECRET],
                                             (uid_t)fields[USER],
                                             (enum vms_waiter)fields[WAITER],
                                             (uint32_t)fields[TALLY],
                                             (uint32_t)fields[KEEPER],
                                             fields[KEEPER_START]};
    return true;
}

void vms_recorder_message_set_text(struct vms_recorder_message *message, const char *text)
{
    memset(message->text, 0, sizeof message->text);
    if (text)
        memcpy(message->text, text, strnlen(text, sizeof message->text - 1));
}

bool vms_recorder_socket_send(int connection, struct vms_recorder_message message, int fd)
{
    /* The caller's stack may be small. */
    union {
        struct cmsghdr header;
        char room[sizeof(struct cmsghdr) + 2 * sizeof(int)];
    } control = {.room = {0}};
    struct iovec data = {&message, sizeof message};
    struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1};
    if (fd >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof fd);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_SPACE(sizeof fd);
    }
    return sendmsg(connection, &packet, MSG_NOSIGNAL) == sizeof message;
}

bool vms_recorder_socket_receive(int connection, struct vms_recorder_message *message, int *fd)
{
    union control control = {.room = {0}};
    struct iovec data = {message, sizeof *message};
    struct msghdr packet = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    ssize_t size = recvmsg(connection, &packet, MSG_CMSG_CLOEXEC);
    message->text[sizeof message->text - 1] = '\0';
    if (fd)
        *fd = -1;
    size_t end = control.header.cmsg_type == SCM_RIGHTS ? control.header.cmsg_len : 0;
    for (size_t at = CMSG_LEN(0); at + sizeof(int) <= end && at + sizeof(int) <= sizeof control; at += sizeof(int)) {
        int received;
        memcpy(&received, control.room + at, sizeof received);
        if (fd && *fd < 0 && fcntl(received, F_SETFD, FD_CLOEXEC) == 0)
            *fd = received;
        else
            close(received);
    }
    return size == sizeof *message;
}

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool vms_recorder_socket_await(int connection, int timeout_ms)
{
    for (int64_t left = timeout_ms, deadline = now_ms() + left; left > 0; left = deadline - now_ms()) {
        int ready = poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, (int)left);
        if (ready >= 0 || errno != EINTR)
            return ready > 0;
    }
    return false;
}

bool vms_recorder_socket_ask(int connection, struct vms_recorder_message request, int timeout_ms,
                             struct vms_recorder_message *reply, int *fd)
{
    if (fd)
        *fd = -1;
    return vms_recorder_socket_send(connection, request, -1) && vms_recorder_socket_await(connection, timeout_ms) &&
           vms_recorder_socket_receive(connection, reply, fd);
}

/* In a user namespace that an ordinary user has made, that user has another id, which is then ours too. But every user
 * who has no id there shows as the same one, and a child of root may have changed its id for another reason. */
static bool is_same_user(uid_t owner, uid_t user)
{
    enum { UNMAPPED_USER = 65534 };
    return owner == user || (user != 0 && owner != UNMAPPED_USER && owner == geteuid());
}

int vms_recorder_socket_connect_to(uint64_t name, uid_t user)
{
    if (!vms_recorder_socket_may_call()) {
        errno = EPERM;
        return -1;
    }
    int connection = vms_recorder_socket_connect(name);
    pid_t pid;
    uid_t owner;
    if (connection < 0 || (vms_recorder_socket_peer(connection, &pid, &owner) && is_same_user(owner, user)))
        return connection;
    close(connection);
    errno = EACCES;
    return -1;
}
