/* A system call of a traced thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { VMS_CALL_ARGUMENTS = 6 };

/* The kernel's own errors for a call that it will restart. No header has them. */
enum { VMS_RESTART_SYS = 512, VMS_RESTART_UNLESS_HANDLED = 514, VMS_RESTART_BLOCK = 516 };

/* Older headers lack these, which are the same on every CPU. */
enum { VMS_IO_URING_ENTER = 426, VMS_PIDFD_OPEN = 434, VMS_PIDFD_GETFD = 438, VMS_EPOLL_PWAIT2 = 441 };

/* A function that calls no other may keep its variables this far below the stack pointer. */
enum { VMS_RED_ZONE = 128 };

struct vms_call {
    uint64_t number, arguments[VMS_CALL_ARGUMENTS];
    uint64_t sp, pc; /* to which it returns */
    int64_t result;
};

static inline bool vms_call_will_restart(const struct vms_call *call)
{
    return call->result <= -VMS_RESTART_SYS && call->result >= -VMS_RESTART_BLOCK;
}
