/* A few instructions in the process that finish a call for a thread, and then return to the program as that call would
 * have. They need no tracer, so the thread may be let go, or the agent killed, at once. */
#pragma once

#include <poll.h>
#include <sys/socket.h>

#include "agent/platform/linux/stops/timeouts.h"
#include "agent/platform/linux/target.h"

enum { VMS_LAST_STEP = -1 };

struct vms_step {
    uint64_t number, arguments[VMS_CALL_ARGUMENTS];
    int64_t whole; /* the next step follows only this result; VMS_LAST_STEP if there is none */
};

/* The trampoline's frame, below the red zone of the thread's stack. */
struct vms_continuation {
    struct vms_call call; /* as the program made it */
    int64_t done;         /* the sum of the results so far, which is returned unless it is 0 and a step fails */
    uint64_t step_offset; /* of the next step, in bytes from the first */
    /* Polled before the steps unless its fd is -1. A poll ends at the deadline, and is ended by any handled signal as
     * the call would have been, while a step that has moved nothing yet could be restarted after it. */
    struct pollfd ready;
    int32_t timeout_result;
    uint32_t final_events; /* if the poll gives one of these, the error is left for the program's next call */
    struct vms_step steps[2];
    uint64_t deadline_ns; /* or VMS_UNKNOWN */
    union {
        struct vms_timeout_storage timeout;
        struct {
            struct iovec rest_of_part;
            struct msghdr messages[2];
        };
    };
    struct timespec poll_timeout; /* on arm64, which has only ppoll */
};

/* Where a member is in the thread's memory. */
#define VMS_ADDRESS_IN(continuation, member) \
    (vms_continuation_address(continuation) + offsetof(struct vms_continuation, member))
uint64_t vms_continuation_address(const struct vms_continuation *continuation);
/* One that makes the call again, as it is. */
struct vms_continuation vms_continuation_of(const struct vms_call *call);

/* An address for the trampoline in the unused end of that code's last page, or 0. */
uint64_t vms_trampoline_room(struct vms_target *target, const struct vms_module *module);
/* Whether writing it there would overwrite nothing. */
bool vms_trampoline_fits(struct vms_target *target, uint64_t room);
/* Whether the trampoline can go back to the code that made this call and leave it none the wiser. */
bool vms_trampoline_can_return(struct vms_target *target, const struct vms_call *call);
/* Has the stopped thread go on in the trampoline. *first is the call that it will make there. */
bool vms_trampoline_enter(struct vms_target *target, pid_t thread, uint64_t room,
                          const struct vms_continuation *continuation, struct vms_call *first);

enum vms_trampoline_state {
    VMS_NOT_IN_TRAMPOLINE,
    VMS_TRAMPOLINE_WAITS,    /* nothing has moved since `done` was counted */
    VMS_TRAMPOLINE_ADVANCED, /* a step has just returned, perhaps cut short */
    VMS_TRAMPOLINE_FAILED,
};

/* For a thread that is returning from `own`. The continuation's call gets the result that the program would see if the
 * trampoline ended here. */
enum vms_trampoline_state vms_trampoline_find(struct vms_target *target, const struct vms_call *own,
                                              struct vms_continuation *continuation);
