#pragma once

#include <pthread.h>
#include <stdint.h>

#include "common/base/error.h"

/* Runs the function in a thread that nobody joins, with a stack of the same size on every system. */
bool vms_thread_detach(void *(*function)(void *), void *argument, struct vms_error *err);
/* As pthread_cond_wait, for at most about this long. The condition must be from vms_os_condition_init. */
void vms_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t ns);
