/* The library's system calls. They go past the program's hooks and our own, and are no cancellation points. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "agent/recorder/abi/linux/calls.h"

/* As syscall. A call that a seccomp filter would not let through is not made, and fails with EPERM. */
#define VMS_KERNEL(number, ...) vms_kernel_call(&(const struct vms_call){number, {__VA_ARGS__}})
long vms_kernel_call(const struct vms_call *call);
/* What `syscall` is compiled as in the library. The hooks on exec call that, in code which the agent shares. */
long vms_kernel_call_for_exec(long number, ...);
/* Whether errno says that a filter turned the last call down. */
bool vms_kernel_refused(void);

/* Reads the start of a small file, and ends it with a NUL. */
bool vms_kernel_read_file(const char *path, char *text, size_t room);

/* False too if no way of asking is allowed, which stops the recording. */
bool vms_kernel_can_read(uintptr_t address);
