/* The calls that change what the process is: a fork, a seccomp filter, a thread's name, its tracer. */
#include <errno.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <unistd.h>

#include "agent/recorder/library/linux/filters.h"
#include "agent/recorder/library/linux/hooks.h"
#include "agent/recorder/library/linux/kernel.h"
#include "agent/recorder/library/linux/next.h"
#include "agent/recorder/library/linux/ptracer.h"
#include "agent/recorder/library/linux/seccomp.h"
#include "agent/recorder/library/linux/spare_stack.h"
#include "agent/recorder/library/state.h"

VMS_OWN_FRAME static void start_child(void *unused)
{
    (void)unused;
    vms_record_after_fork_in_child();
}

static void after_fork_in_child(void)
{
    vms_filters_forked();
    vms_spare_stack_call_alone(start_child, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    if (!vms_loaded_late || vms_state_is_prepared())
        pthread_atfork(vms_record_before_fork, vms_record_after_fork_in_parent, after_fork_in_child);
}

static long after_fork(long result)
{
    result ? vms_record_after_fork_in_parent() : after_fork_in_child();
    return result;
}

/* NULL unless the call installs a filter. */
static struct vms_filter *before_prctl(long option, long mode, long program)
{
    int saved_errno = errno;
    struct vms_filter *filter =
        (int)option == PR_SET_SECCOMP ? vms_seccomp_expect(mode == SECCOMP_MODE_STRICT, (const void *)program) : NULL;
    errno = saved_errno;
    return filter;
}

static long after_prctl(long option, struct vms_filter *filter, long result)
{
    vms_seccomp_settle(filter, result == 0);
    if ((int)option == PR_SET_NAME)
        vms_record_thread_rename();
    if ((int)option == PR_SET_PTRACER && result == 0)
        vms_ptracer_note_choice();
    return result;
}

static long call_seccomp(long operation, long flags, long program)
{
    int saved_errno = errno;
    bool strict = (unsigned)operation == SECCOMP_SET_MODE_STRICT;
    bool installs = strict || (unsigned)operation == SECCOMP_SET_MODE_FILTER;
    struct vms_filter *filter = installs ? vms_seccomp_expect(strict, (const void *)program) : NULL;
    errno = saved_errno;
    long result = vms_next.syscall(SYS_seccomp, operation, flags, program);
    /* Any other positive result is a thread that could not be given the filter. */
    vms_seccomp_settle(filter, result == 0 || (result > 0 && flags & (long)SECCOMP_FILTER_FLAG_NEW_LISTENER));
    return result;
}

static bool can_read(const struct clone_args *request)
{
    int saved_errno = errno;
    bool readable = vms_kernel_can_read((uintptr_t)request) && vms_kernel_can_read((uintptr_t)&request->stack);
    errno = saved_errno;
    return readable;
}

/* Whether the call returns twice, in two copies of the memory. */
static bool is_fork(long number, long first, long second)
{
#ifdef SYS_fork
    if (number == SYS_fork)
        return true;
#endif
    if (number == SYS_clone)
        return !(first & (CLONE_VM | CLONE_SETTLS)) && !second;
    const struct clone_args *request = (const void *)first;
    return number == SYS_clone3 && second >= CLONE_ARGS_SIZE_VER0 && can_read(request) &&
           !(request->flags & (CLONE_VM | CLONE_SETTLS)) && !request->stack;
}

VMS_SLOW_PATH static long watched_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_seccomp)
        return call_seccomp(a, b, c);
    if (number == SYS_prctl) {
        struct vms_filter *filter = before_prctl(a, b, c);
        return after_prctl(a, filter, vms_next.syscall(number, a, b, c, d, e, f));
    }
    if (number == SYS_execve)
        return vms_exec_by_syscall(number, AT_FDCWD, (const char *)a, (char *const *)b, (char *const *)c, 0);
    if (number == SYS_execveat)
        return vms_exec_by_syscall(number, (int)a, (const char *)b, (char *const *)c, (char *const *)d, (int)e);
    vms_record_before_fork();
    return after_fork(vms_next.syscall(number, a, b, c, d, e, f));
}

/* It is not variadic, so that it can leave by a jump: a call that returns on another stack must find no frame here. */
VMS_EXPORT long syscall_hook(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");

long syscall_hook(long number, long a, long b, long c, long d, long e, long f)
{
    vms_hooks_prepare();
    bool executes = (number == SYS_execve || number == SYS_execveat) && !vms_loaded_late;
    if (VMS_RARELY(number == SYS_seccomp || number == SYS_prctl || executes || is_fork(number, a, b)))
        return watched_syscall(number, a, b, c, d, e, f);
    return vms_next.syscall(number, a, b, c, d, e, f);
}

struct cloned {
    int (*function)(void *);
    void *argument;
};

static int start_clone(void *argument)
{
    const struct cloned *cloned = argument;
    after_fork_in_child();
    return cloned->function(cloned->argument);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's own names are reserved ones

VMS_EXPORT int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
    va_list arguments;
    va_start(arguments, argument);
    void *parent_id = va_arg(arguments, void *), *storage = va_arg(arguments, void *);
    void *child_id = va_arg(arguments, void *);
    va_end(arguments);
    vms_hooks_prepare();
    if (!function || flags & (CLONE_VM | CLONE_SETTLS))
        return vms_next.clone(function, stack, flags, argument, parent_id, storage, child_id);
    struct cloned cloned = {function, argument};
    vms_record_before_fork();
    return (int)after_fork(vms_next.clone(start_clone, stack, flags, &cloned, parent_id, storage, child_id));
}

VMS_EXPORT pid_t fork_hook(void) __asm__("_Fork");

pid_t fork_hook(void)
{
    vms_hooks_prepare();
    if (!vms_next._Fork) /* before glibc 2.34 */
        return fork();
    vms_record_before_fork();
    return (pid_t)after_fork(vms_next._Fork());
}

VMS_EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
    vms_hooks_prepare();
    int error = vms_next.pthread_setname_np(thread, name);
    vms_record_thread_rename();
    return error;
}

VMS_EXPORT int prctl(int option, ...)
{
    long values[4];
    va_list arguments;
    va_start(arguments, option);
    for (int i = 0; i < 4; i++)
        values[i] = va_arg(arguments, long);
    va_end(arguments);
    vms_hooks_prepare();
    struct vms_filter *filter = before_prctl(option, values[0], values[1]);
    return (int)after_prctl(option, filter, vms_next.prctl(option, values[0], values[1], values[2], values[3]));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
