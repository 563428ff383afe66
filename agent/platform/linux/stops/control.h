/* The privileged half of platform/threads.h, which runs in the broker. */
#pragma once

#include "agent/platform/linux/stops/borrow.h"
#include "agent/platform/linux/stops/code_layout.h"
#include "agent/platform/threads.h"

/* One for each function of platform/threads.h. */
enum vms_threads_verb {
    VMS_THREADS_ATTACH,
    VMS_THREADS_DETACH,
    VMS_THREADS_LIST,
    VMS_THREADS_STOP,
    VMS_THREADS_RESUME,
    VMS_THREADS_STOP_ALL,
    VMS_THREADS_RESUME_ALL,
    VMS_THREADS_REGISTERS,
    VMS_THREADS_SLEEPING_REGISTERS,
    VMS_THREADS_KEPT_VALUES,
    VMS_THREADS_STILL_WAITS,
    VMS_THREADS_LIST_WAITING,
    VMS_THREADS_WAIT_UNTIL,
};

struct vms_threads_request {
    uint64_t verb;
    uint64_t value;              /* a thread's id, or a time */
    struct vms_code_layout code; /* for attaching */
};

struct vms_thread_control;

/* Attaching sets *control. `answer` gets what that function gives, or its vms_error. */
bool vms_thread_control(struct vms_thread_control **control, const struct vms_proc *proc,
                        const struct vms_threads_request *request, struct vms_buffer *answer);

struct vms_borrow_request {
    uint64_t thread;
    struct vms_loader_entries entries;
};

/* As vms_borrow_thread. The thread has been resumed if it is true. */
bool vms_thread_control_borrow(struct vms_thread_control *control, const struct vms_borrow_request *request,
                               struct vms_borrowing *borrowing);
/* Detaches, unless *control is NULL. */
void vms_thread_control_release(struct vms_thread_control **control);
