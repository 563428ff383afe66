/* The descriptors of a process behind which the kernel may keep pointers for it. */
#pragma once

#include "agent/platform/linux/procfs.h"

enum vms_descriptors_state {
    VMS_DESCRIPTORS_UNREADABLE,
    VMS_DESCRIPTORS_LISTED,
    VMS_DESCRIPTORS_QUEUE_DATA, /* listed, and bytes wait in a pipe from the process to itself */
};

/* Appends an int to `queues` for each epoll or io_uring descriptor. A worker has its broker do all of this in one call,
 * since a server has tens of thousands of descriptors, and is paused meanwhile. */
enum vms_descriptors_state vms_proc_find_event_queues(const struct vms_proc *proc, struct vms_buffer *queues);
