/* One traced thread in a ptrace stop: the parts that depend on the CPU. */
#pragma once

#include "agent/platform/threads.h"

/* ptrace for the requests whose argument is a number. False with errno. */
bool vms_tracee_request(int request, pid_t id, unsigned long argument);
bool vms_tracee_registers(pid_t id, struct vms_registers *registers);
/* Makes a wait that our stop has failed with EINTR start again instead, unless a signal's handler runs first. Returns
 * whether the thread will go back into a system call. */
bool vms_tracee_restart_wait(pid_t id);
