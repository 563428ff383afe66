/* Abstract socket names need no folder, and vanish with their owner. */
#include "agent/recorder/abi/socket.h"

#include <stddef.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { SOCKET_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK };

static socklen_t address_of(uint64_t name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX, .sun_path = "\0" VMS_TABLE_LABEL};
    vms_recorder_socket_spell(name, address->sun_path + sizeof VMS_TABLE_LABEL);
    return offsetof(struct sockaddr_un, sun_path) + sizeof VMS_TABLE_LABEL + 16;
}

int vms_recorder_socket_listen(uint64_t name)
{
    struct sockaddr_un address;
    socklen_t size = address_of(name, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);
    if (fd < 0 || (bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0))
        return fd;
    close(fd);
    return -1;
}

int vms_recorder_socket_accept(int listener)
{
    return accept4(listener, NULL, NULL, SOCKET_FLAGS);
}

int vms_recorder_socket_connect(uint64_t name)
{
    struct sockaddr_un address;
    socklen_t size = address_of(name, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, size) == 0)
        return fd;
    close(fd);
    return -1;
}

void vms_recorder_socket_remove(uint64_t name)
{
    (void)name;
}

bool vms_recorder_socket_peer(int connection, pid_t *pid, uid_t *user)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    *pid = peer.pid;
    *user = peer.uid;
    return true;
}

/* System V memory needs no descriptor, folder or network namespace, and Linux lets it be attached after its removal. */
static struct vms_tally *attach(int id)
{
    void *memory = shmat(id, NULL, 0);
    return (intptr_t)memory == -1 ? NULL : memory;
}

struct vms_tally *vms_tally_create(struct vms_keeper_endpoint *endpoint)
{
    int id = shmget(IPC_PRIVATE, sizeof(struct vms_tally), 0600);
    if (id < 0)
        return NULL;
    struct vms_tally *tally = attach(id);
    shmctl(id, IPC_RMID, NULL);
    if (tally) {
        tally->secret = endpoint->secret;
        endpoint->tally = (uint32_t)id + 1;
    }
    return tally;
}

struct vms_tally *vms_tally_attach(const struct vms_keeper_endpoint *endpoint)
{
    struct vms_tally *tally = endpoint->tally ? attach((int)endpoint->tally - 1) : NULL;
    if (!tally || tally->secret == endpoint->secret)
        return tally;
    shmdt(tally); /* another IPC namespace has given the id to other memory */
    return NULL;
}
