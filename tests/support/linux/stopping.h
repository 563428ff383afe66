/* Stopping the threads of a program from the test's own process. */
#pragma once

#include "agent/platform/threads.h"
#include "tests/support/recording.h"

struct vms_test_subject {
    struct vms_test_process *program;
    struct vms_target *target;
    struct vms_threads *threads;
    vms_thread_ids ids;
};

struct vms_target *vms_test_open_target(pid_t pid);
/* Waits until the program prints "ready". */
struct vms_test_subject vms_test_attach(struct vms_test_process *program);
void vms_test_let_go(struct vms_test_subject *subject);

/* The rest of that line of the thread's status. */
const char *vms_test_status_of(uint64_t thread, const char *key);
void vms_test_await_state(uint64_t thread, char state);
/* Until every thread of the program sleeps, and none has run for a moment. Returns how often they have slept. */
uint64_t vms_test_await_sleep(struct vms_test_process *program);
