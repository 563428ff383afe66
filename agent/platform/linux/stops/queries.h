/* The call in which a thread sleeps, and what a descriptor is. Both take the right to trace the process. */
#pragma once

#include "agent/platform/linux/procfs.h"
#include "agent/platform/linux/stops/call.h"

enum vms_descriptor_kind {
    VMS_DESCRIPTOR_UNKNOWN,
    VMS_DESCRIPTOR_FILE,
    VMS_DESCRIPTOR_PIPE,
    VMS_DESCRIPTOR_SOCKET,
    VMS_DESCRIPTOR_MEMORY_DEVICE, /* such as /dev/zero and /dev/urandom */
    VMS_DESCRIPTOR_DEVICE,
};

struct vms_descriptor {
    enum vms_descriptor_kind kind;
    bool is_nonblocking;
    /* Of a socket. Each is 0 if there is none or the kernel will not tell. */
    int socket_type, domain;
    uint64_t send_timeout_ns, receive_timeout_ns; /* the latter also a terminal's VTIME */
    int least_read; /* the bytes for which a read waits: a socket's SO_RCVLOWAT, or a terminal's VMIN */
};

/* False unless the thread is asleep in a call. */
bool vms_query_call(const struct vms_proc *proc, pid_t thread, struct vms_call *call);
/* `clears_error` also takes a socket's pending error away. */
struct vms_descriptor vms_query_descriptor(const struct vms_proc *proc, pid_t thread, int fd, bool clears_error);

/* From the text of a thread's `syscall` file. */
bool vms_call_parse(const char *text, struct vms_call *call);
