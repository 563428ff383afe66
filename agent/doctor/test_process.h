/* A child whose memory is known. */
#pragma once

#include <sys/types.h>

#include "agent/doctor/expected.h"
#include "common/base/memory.h"

struct vms_selftest_process {
    pid_t pid;
    int socket;
    struct vms_expected expected;
};

/* `argv` is a command that is, or becomes, the test process's program. Returns once its memory is at rest. */
bool vms_selftest_process_start(const char *const *argv, struct vms_selftest_process **out, struct vms_error *err);
/* Starts a program that copies its input to its output, as cat does. Nothing is expected of its memory. */
bool vms_selftest_process_start_echo(const char *path, struct vms_selftest_process **out, struct vms_error *err);
void vms_selftest_process_destroy(struct vms_selftest_process *test_process);
VMS_DEFINE_RELEASE(vms_selftest_process)
