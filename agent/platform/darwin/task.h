/* Task ports. A right belongs to the process that took it: a child does not inherit it, and changing user keeps it. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/base/error.h"

typedef uint32_t vms_port; /* 0 is none */

/* A port that can at least read the process, or 0. */
vms_port vms_task_open(pid_t pid);
/* Needs no release. */
vms_port vms_task_self(void);
/* Sets *port to 0. */
void vms_port_release(vms_port *port);

/* Returns how many bytes it read before the first unreadable page. */
size_t vms_task_read(vms_port task, uint64_t address, void *data, size_t size);
/* The address of its dyld_all_image_infos, or 0. */
uint64_t vms_task_dyld_info(vms_port task);

/* Stops all its threads, and returns a token or 0. The kernel resumes the task if we die with the token, which it does
 * not do for a suspended thread: that is why single threads are never suspended. */
vms_port vms_task_suspend(vms_port task);
/* Sets *token to 0. */
void vms_task_resume(vms_port *token);
/* A copy-on-write copy of the task as it is now, or 0: the system allows only a few at once. */
vms_port vms_task_copy(vms_port task);

/* Without the signature or tag that arm64 may keep in a pointer's top bits. */
static inline uint64_t vms_plain_address(uint64_t pointer)
{
    return pointer & ((UINT64_C(1) << 47) - 1);
}
