#include "agent/recorder/library/linux/kernel.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <time.h>
#include <unistd.h>

#include "agent/recorder/library/linux/filters.h"
#include "agent/recorder/library/linux/next.h"
#include "agent/recorder/library/state.h"
#include "agent/recorder/library/waiter_calls.h"

long vms_kernel_call(const struct vms_call *call)
{
    if (!vms_filters_begin_call(call)) {
        errno = EPERM;
        return -1;
    }
    const long *with = call->arguments;
    long result = vms_next.syscall(call->number, with[0], with[1], with[2], with[3], with[4], with[5]);
    vms_filters_end_call();
    return result;
}

/* A program that is executed under a filter which forbids any of the library's calls can neither be recorded nor say
 * so. */
long vms_kernel_call_for_exec(long number, ...)
{
    struct vms_call call = {.number = number};
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < VMS_CALL_ARGUMENTS; i++)
        call.arguments[i] = va_arg(arguments, long);
    va_end(arguments);
    if (!vms_filters_allow_everything())
        vms_waiter_count_unreported();
    return vms_kernel_call(&call);
}

bool vms_kernel_refused(void)
{
    return errno == EPERM || errno == EACCES || errno == ENOSYS;
}

/* Each call reads the address before it finds that it has nothing to do. A sandbox allows at least one as a rule. */
bool vms_kernel_can_read(uintptr_t address)
{
    static const struct timespec no_time;
    long word = (long)(address & -sizeof(uint64_t));
    if (!word)
        return false;
    struct vms_call call = {SYS_rt_sigprocmask, {-1, word, 0, sizeof(uint64_t)}};
    if (vms_kernel_call(&call) != 0 && (errno == EINVAL || errno == EFAULT))
        return errno == EINVAL;
    call = (struct vms_call){SYS_futex, {word, FUTEX_WAIT_PRIVATE, INT32_MIN + 1, (long)&no_time}};
    errno = 0;
    vms_kernel_call(&call);
    if (!vms_kernel_refused())
        return errno != EFAULT;
    call = (struct vms_call){SYS_madvise, {word & -getpagesize(), 1, MADV_POPULATE_READ}};
    if (vms_kernel_call(&call) == 0)
        return true;
    if (vms_kernel_refused())
        vms_state_add_flag(VMS_TABLE_STOPPED);
    return false;
}

bool vms_kernel_read_file(const char *path, char *text, size_t room)
{
    long fd = VMS_KERNEL(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    long size = VMS_KERNEL(SYS_pread64, fd, (long)text, (long)room - 1);
    VMS_KERNEL(SYS_close, fd);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}
