/* One traced thread in a ptrace stop: the parts that depend on the CPU. */
#pragma once

#include "agent/platform/threads.h"

/* ptrace for the requests whose argument is a number. False with errno. */
bool vms_tracee_request(int request, pid_t id, unsigned long argument);
bool vms_tracee_registers(pid_t id, struct vms_registers *registers);
/* Makes a wait that our stop has failed with EINTR start again instead, unless a signal's handler runs first. Returns
 * whether the thread will go back into a system call. */
bool vms_tracee_restart_wait(pid_t id);

/* On arm64 a call's result overwrites its first argument, and the kernel gives a tracer no way to get that back. So a
 * call is noted while the thread sleeps in it, and restarted from the note. */
#ifdef __aarch64__
#define VMS_TRACEE_NEEDS_NOTES true
#else
#define VMS_TRACEE_NEEDS_NOTES false
#endif

enum { VMS_CALL_ARGUMENTS = 6 };

struct vms_noted_call {
    uint64_t number, arguments[VMS_CALL_ARGUMENTS], sp, pc;
};

/* From the text of a thread's `syscall` file, which may be NULL. False unless the thread was in a call. */
bool vms_noted_call_parse(const char *text, struct vms_noted_call *call);
/* If our stop has failed that call with EINTR, puts the thread back to just before it. */
void vms_tracee_restart_noted(pid_t id, const struct vms_noted_call *call);
