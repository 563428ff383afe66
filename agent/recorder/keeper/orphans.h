/* Who becomes the parent of a process whose own has ended. linux/ and darwin/ implement it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether this process does, as the first of a pid namespace or as a subreaper. */
bool vms_orphans_come_here(void);
/* Makes it so for its descendants. False where the system cannot. */
bool vms_orphans_adopt(void);
/* As fork, but wait() neither returns the child nor waits for it, unless it executes a program. Only where orphans
 * come here, and only for a caller with one thread. */
pid_t vms_fork_hidden(void);
