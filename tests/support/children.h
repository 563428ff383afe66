#pragma once

#include <sys/types.h>

/* Any live child of a process that the test started, such as a daemon's worker; 0 if it has none. */
pid_t vms_test_child_of(pid_t parent);
