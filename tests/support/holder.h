#pragma once

#include "tests/support/process.h"
#include "tests/targets/holder.h"

struct vms_test_holder {
    struct vms_test_process *process;
    const char *pid;
    const char *name; /* its own, since other suites run the same program at the same time */
};

/* Starts tests/targets/holder.c and waits until it, and its children, hold their blocks. */
struct vms_test_holder vms_test_holder_start(bool recorded, int children);

/* On a Mac that takes root. */
bool vms_test_can_read_others(void);
#define NEED_TO_READ_OTHERS() SKIP_UNLESS(vms_test_can_read_others(), "the memory of other processes cannot be read")
