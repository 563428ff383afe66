#include "viewer/remote/ssh.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"

#define DESTINATION_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:@/[]"

struct ssh_stream {
    struct vms_stream stream;
    struct vms_stream *socket;
    FILE *complaints;
    pid_t pid;
};

bool vms_ssh_check_destination(const char *destination, struct vms_error *err)
{
    return (*destination && *destination != '-' && !destination[strspn(destination, DESTINATION_CHARACTERS)]) ||
           vms_fail(err, VMS_ERR_USAGE,
                    "write HOST, USER@HOST, ssh://USER@HOST:PORT, or an alias from ssh's configuration",
                    "\"%s\" is not an SSH destination", destination);
}

static bool explain(const struct ssh_stream *ssh, struct vms_error *err)
{
    char text[400];
    ssize_t size = vms_read_at(fileno(ssh->complaints), text, sizeof text - 1, 0);
    while (size > 0 && strchr("\r\n", text[size - 1]))
        size--;
    if (err->code != VMS_ERR_UNREACHABLE || size <= 0)
        return false;
    text[size] = '\0';
    for (char *at = text; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    return vms_fail_lost(err, text);
}

static bool ssh_read(struct vms_stream *stream, void *data, size_t size, uint64_t deadline, size_t *moved,
                     struct vms_error *err)
{
    struct ssh_stream *ssh = (struct ssh_stream *)stream;
    return ssh->socket->read(ssh->socket, data, size, deadline, moved, err) || explain(ssh, err);
}

static bool ssh_write(struct vms_stream *stream, const void *data, size_t size, uint64_t deadline, size_t *moved,
                      struct vms_error *err)
{
    struct ssh_stream *ssh = (struct ssh_stream *)stream;
    return ssh->socket->write(ssh->socket, data, size, deadline, moved, err) || explain(ssh, err);
}

static void ssh_destroy(struct vms_stream *stream)
{
    struct ssh_stream *ssh = (struct ssh_stream *)stream;
    ssh->socket->destroy(ssh->socket);
    if (ssh->pid) {
        kill(ssh->pid, SIGTERM);
        (void)vms_wait(ssh->pid);
    }
    if (ssh->complaints)
        fclose(ssh->complaints);
    free(ssh);
}

static bool start_ssh(struct ssh_stream *ssh, int socket, const char *destination, const struct vms_address *address,
                      struct vms_error *err)
{
    ssh->complaints = tmpfile();
    if (!ssh->complaints || fcntl(fileno(ssh->complaints), F_SETFD, FD_CLOEXEC) != 0)
        return vms_fail_errno(err, "create", "a temporary file");
    VMS_AUTO_FREE char *place = vms_address_format(address);
    struct vms_spawn spawn = {.path = "ssh",
                              .argv = (const char *const[]){"ssh", "-W", place, "--", destination, NULL},
                              .fds = {socket, socket, fileno(ssh->complaints), VMS_SPAWN_NULL}};
    pid_t pid;
    if (!vms_spawn(&spawn, &pid, err))
        return vms_hint(err, "install OpenSSH's client, which --via needs");
    ssh->pid = pid;
    return true;
}

bool vms_ssh_dial(const char *destination, const struct vms_address *address, struct vms_stream **out,
                  struct vms_error *err)
{
    int ends[2];
    if (!vms_os_socket_pair(ends))
        return vms_fail_errno(err, "create", "a socket pair");
    VMS_AUTO_CLOSE int theirs = ends[1];
    struct ssh_stream *ssh = vms_alloc(1, sizeof *ssh);
    *ssh = (struct ssh_stream){{ssh_read, ssh_write, ssh_destroy}, .socket = vms_socket_stream_create(ends[0])};
    if (!start_ssh(ssh, theirs, destination, address, err)) {
        ssh_destroy(&ssh->stream);
        return false;
    }
    *out = &ssh->stream;
    return true;
}
