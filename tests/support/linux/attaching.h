/* For the tests of attaching. */
#pragma once

#include <signal.h>

#include "tests/support/holder.h"
#include "tests/support/recording.h"

#define ATTACHABLE TARGET("linux/attachable")
#define PLUGIN TARGET("linux/parts/first.so")
#define PID(process) FORMAT("%d", (process)->pid)

#ifdef __x86_64__
#define CAN_ATTACH true
#else
#define CAN_ATTACH false
#endif
#define NEED_TO_ATTACH()                                       \
    SKIP_UNLESS(CAN_ATTACH, "attaching works only on x86-64"); \
    NEED_TO_READ_OTHERS()

/* Ends a program that waits or is busy, which must have found nothing changed. */
static inline void vms_test_assert_unharmed(struct vms_test_process *program)
{
    struct vms_test_result result = vms_test_finish(program, SIGTERM);
    ck_assert_msg(result.status == 0 && strstr(result.out, "unharmed"), "status %d: %s", result.status, result.err);
}
