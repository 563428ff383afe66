/* Abstract socket names need no folder, and vanish with their owner. */
#include "agent/recorder/door.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { SOCKET_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK };

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

bool vms_door_from_environment(struct vms_door *door)
{
    char *text = getenv(VMS_DOOR_VARIABLE);
    if (!text)
        return false;
    door->name = strtoull(text, &text, 16);
    if (*text != ':')
        return false;
    door->secret = strtoull(text + 1, &text, 16);
    if (*text != ':')
        return false;
    door->user = (uid_t)strtoull(text + 1, &text, 16);
    return !*text;
}

void vms_door_spell(uint64_t name, char *digits)
{
    for (int i = 15; i >= 0; i--, name >>= 4)
        digits[i] = "0123456789abcdef"[name & 15];
}

static socklen_t address_of(uint64_t name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX, .sun_path = "\0" VMS_TABLE_LABEL};
    vms_door_spell(name, address->sun_path + sizeof VMS_TABLE_LABEL);
    return offsetof(struct sockaddr_un, sun_path) + sizeof VMS_TABLE_LABEL + 16;
}

int vms_door_listen(uint64_t name)
{
    struct sockaddr_un address;
    socklen_t size = address_of(name, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);
    if (fd < 0 || (bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0))
        return fd;
    close(fd);
    return -1;
}

int vms_door_accept(int listener)
{
    return accept4(listener, NULL, NULL, SOCKET_FLAGS);
}

int vms_door_connect(uint64_t name)
{
    struct sockaddr_un address;
    socklen_t size = address_of(name, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, size) == 0)
        return fd;
    close(fd);
    return -1;
}

bool vms_door_peer(int connection, pid_t *pid, uid_t *user)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    *pid = peer.pid;
    *user = peer.uid;
    return true;
}

bool vms_door_send(int connection, struct vms_door_message message, int fd)
{
    union control control = {.room = {0}};
    struct iovec data = {&message, sizeof message};
    struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1};
    if (fd >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof fd);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
        packet.msg_control = &control;
        packet.msg_controllen = sizeof control;
    }
    return sendmsg(connection, &packet, MSG_NOSIGNAL) == sizeof message;
}

bool vms_door_receive(int connection, struct vms_door_message *message, int *fd)
{
    union control control = {.room = {0}};
    struct iovec data = {message, sizeof *message};
    /* With room for exactly one descriptor, the kernel closes any others. */
    struct msghdr packet = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_LEN(sizeof *fd)};
    ssize_t size = recvmsg(connection, &packet, MSG_CMSG_CLOEXEC);
    *fd = -1;
    if (control.header.cmsg_type == SCM_RIGHTS && control.header.cmsg_len == CMSG_LEN(sizeof *fd))
        memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    return size == sizeof *message;
}
