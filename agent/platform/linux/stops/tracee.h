/* One thread in a ptrace stop: its memory, and the parts that depend on the CPU. */
#pragma once

#include "agent/platform/linux/stops/call.h"
#include "agent/platform/threads.h"

/* On x86-64 the kernel restarts a call after the stop, and fails it instead if a signal's handler runs first. On arm64
 * it has decided before the stop, so we step back to the call ourselves and must look for such signals. */
#ifdef __x86_64__
#define VMS_KERNEL_RESTARTS_AFTER_STOP true
#else
#define VMS_KERNEL_RESTARTS_AFTER_STOP false
#endif

/* ptrace for the requests whose argument is a number. False with errno. */
bool vms_tracee_request(int request, pid_t id, unsigned long argument);
/* Whole words only. It also writes to code. */
bool vms_tracee_write(pid_t id, uint64_t address, const void *data, size_t size);
bool vms_tracee_registers(pid_t id, struct vms_registers *registers);
/* These append words. A thread that waits in a call gives only the registers that a function keeps for its caller. */
void vms_tracee_vector_registers(pid_t id, bool waits, struct vms_buffer *values);
void vms_tracee_signal_values(pid_t id, bool of_process, struct vms_buffer *values);

/* The call from which the thread is returning, if any. On arm64 that is told by where it stands. So a call that it is
 * about to make counts as one to be restarted, and one to which a handler has just returned has a wrong first argument.
 */
bool vms_tracee_call(pid_t id, struct vms_call *call);
/* Has the thread return from this call instead, or make it if the result is -VMS_RESTART_UNLESS_HANDLED. */
bool vms_tracee_set_call(pid_t id, const struct vms_call *call);
/* Whether the CPU checks the thread's returns in a way that the trampoline would fail. */
bool vms_tracee_has_guarded_returns(pid_t id);
/* Changes registers into those that the thread has in that call. */
void vms_registers_set_call(struct vms_registers *registers, const struct vms_call *call);
