/* A forked child that answers over a socket. nng forbids a fork, so start none after any use of the network. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/base/error.h"

#define VMS_NO_DEADLINE UINT64_MAX

/* Zeroed is none. */
struct vms_child {
    pid_t pid;
    int socket;
};

/* The child runs `body` with its end of the socket, and then exits without running any destructor. */
bool vms_child_start(struct vms_child *child, void (*body)(int socket, void *context), void *context,
                     struct vms_error *err);
/* Closes the socket, and returns the child's status as vms_wait does. The second kills it first. Both leave none. */
int vms_child_finish(struct vms_child *child);
int vms_child_kill(struct vms_child *child);

/* For either end. `fd` is a descriptor that travels with the bytes, or -1. */
bool vms_socket_send(int socket, const void *data, size_t size, int fd);
/* Gets exactly `size` bytes before that time of vms_monotonic_ns. False with errno, which is ETIMEDOUT or else means
 * that the peer has gone. A receiver that wants no descriptor passes NULL, and otherwise gets -1 if none came. */
bool vms_socket_receive(int socket, void *data, size_t size, int *fd, uint64_t deadline_ns);

/* Makes an error that a child has sent safe to use. */
void vms_error_sanitize(struct vms_error *err);
