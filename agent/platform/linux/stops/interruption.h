/* A stop wakes a thread's system call as a signal would. The call may then fail, come back short, or begin its timeout
 * again. This repairs it as soon as the thread has stopped, in a way that holds if the agent dies afterwards. */
#pragma once

#include "agent/platform/linux/stops/code_layout.h"
#include "agent/platform/linux/stops/status.h"
#include "agent/platform/linux/stops/transfers.h"

/* What repairing a call needs to know of one process. */
struct vms_repair_context {
    struct vms_target *target;
    struct vms_code_layout code;
    struct vms_clock_lags lags;
};

/* How a thread slept when it was last looked at. */
struct vms_sleep {
    bool is_asleep, has_call;
    uint64_t sleeps;
    struct vms_call call;
    struct vms_last_run last_run;
};

enum vms_repair { VMS_NOT_REPAIRED, VMS_REPAIRED_IN_PLACE, VMS_REPAIRED_BY_TRAMPOLINE };

/* Of one thread's latest stop. */
struct vms_interruption {
    bool has_call, waits;
    struct vms_continuation rest; /* its call is the program's */
    struct vms_call next;         /* the call in which the thread will wait */
    enum vms_repair repair;
    /* These outlast the stop, and stand in for what the kernel keeps on x86-64. */
    bool owes_restart;     /* we undid a failure, and it has not been seen to make `next` since */
    struct vms_call ended; /* the last call that a handler or we ended, and which must stay so */
};

void vms_repair_context_init(struct vms_repair_context *repairs, struct vms_target *target,
                             const struct vms_code_layout *code);
void vms_repair_context_deinit(struct vms_repair_context *repairs);

struct vms_sleep vms_sleep_of(struct vms_repair_context *repairs, pid_t thread);
/* False if a stop would change the call in a way that cannot be repaired. */
bool vms_sleep_may_be_interrupted(struct vms_repair_context *repairs, pid_t thread, const struct vms_sleep *sleep);

/* For a thread that has just stopped. `signal_number` is the signal that it is about to get, or 0. */
void vms_interruption_begin(struct vms_interruption *interruption, struct vms_repair_context *repairs, pid_t thread,
                            const struct vms_sleep *sleep, int signal_number);
/* Just before it runs again: takes the time of the stop off its timeout. */
void vms_interruption_end(struct vms_interruption *interruption, struct vms_repair_context *repairs, pid_t thread);
