/* Abstract socket names need no folder, and vanish with their owner. */
#include "agent/recorder/door.h"

#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { SOCKET_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK };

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

void vms_door_remove(uint64_t name)
{
    (void)name;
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
