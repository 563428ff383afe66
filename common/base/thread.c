#include "common/base/thread.h"

#include <errno.h>

#include "common/base/os.h"
#include "common/base/units.h"

enum { STACK_SIZE = 512 << 10 };

bool vms_thread_detach(void *(*function)(void *), void *argument, struct vms_error *err)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_t thread;
    int failure = pthread_create(&thread, &attributes, function, argument);
    pthread_attr_destroy(&attributes);
    errno = failure;
    return !failure || vms_fail_errno(err, "start", "a thread");
}

void vms_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t ns)
{
    uint64_t end = vms_os_condition_clock_ns() + ns;
    pthread_cond_timedwait(condition, lock, &(struct timespec){(time_t)(end / VMS_SECOND), (long)(end % VMS_SECOND)});
}
