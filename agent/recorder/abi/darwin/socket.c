/* Each name is a socket file. The socket is a stream, the only kind with connections, and a message is sent in one
 * piece. */
#include "agent/recorder/abi/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/recorder/abi/darwin/layout.h"

#define PREFIX VMS_SOCKET_FOLDER "/" VMS_TABLE_LABEL

static struct sockaddr_un address_of(uint64_t name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = PREFIX};
    vms_recorder_socket_spell(name, address.sun_path + sizeof PREFIX - 1);
    return address;
}

static int give_up(int fd)
{
    int reason = errno;
    close(fd);
    errno = reason;
    return -1;
}

static int with_flags(int fd)
{
    if (fd < 0)
        return -1;
    /* MSG_NOSIGNAL is recent. This one fails if the peer has gone already, which is harmless. */
    setsockopt(fd, SOL_SOCKET, SO_NOSIGPIPE, &(int){1}, sizeof(int));
    return fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0 ? fd : give_up(fd);
}

int vms_recorder_socket_connect(uint64_t name)
{
    struct sockaddr_un address = address_of(name);
    int fd = with_flags(socket(AF_UNIX, SOCK_STREAM, 0));
    return fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? fd : give_up(fd);
}

void vms_recorder_socket_remove(uint64_t name)
{
    struct sockaddr_un address = address_of(name);
    unlink(address.sun_path);
}

int vms_recorder_socket_listen(uint64_t name)
{
    /* A daemon's socket always has the same name, and one that was killed has left its file. */
    int other = vms_recorder_socket_connect(name);
    if (other >= 0)
        close(other);
    else if (errno == ECONNREFUSED)
        vms_recorder_socket_remove(name);

    struct sockaddr_un address = address_of(name);
    int fd = with_flags(socket(AF_UNIX, SOCK_STREAM, 0));
    if (fd < 0)
        return -1;
    /* Anyone may call, as a program that has changed its user does. */
    bool listening = bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0 &&
                     chmod(address.sun_path, 0666) == 0;
    return listening ? fd : give_up(fd);
}

int vms_recorder_socket_accept(int listener)
{
    return with_flags(accept(listener, NULL, NULL));
}

bool vms_recorder_socket_peer(int connection, pid_t *pid, uid_t *user)
{
    gid_t group;
    socklen_t size = sizeof *pid;
    if (getsockopt(connection, SOL_LOCAL, LOCAL_PEERPID, pid, &size) != 0)
        *pid = 0;
    return getpeereid(connection, user, &group) == 0;
}

/* Memory that has been removed cannot be attached here, so a tally would outlast a waiter that is killed. */
struct vms_tally *vms_tally_create(struct vms_keeper_endpoint *endpoint)
{
    endpoint->tally = 0;
    return NULL;
}

struct vms_tally *vms_tally_attach(const struct vms_keeper_endpoint *endpoint)
{
    (void)endpoint;
    return NULL;
}
