#include "agent/platform/linux/stops/timeouts.h"

#include <string.h>
#include <sys/syscall.h>

#include "agent/platform/linux/stops/tracee.h"
#include "common/net/stream.h"

/* The kernel ignores the upper half of an int's register, so that can mark a timeout as ours. */
#define SHORTENED (UINT64_C(0x766d736e) << 32)

/* Of io_uring_enter. The last of its extended arguments points to the timeout. */
enum { RING_FLAGS = 3, RING_EXTENDED = 1 << 3, RING_ABSOLUTE = 1 << 5, RING_REGISTERED = 1 << 6, RING_TIMEOUT = 2 };

enum unit { MILLISECONDS, TIMESPEC, TIMEVAL, RING_TIMESPEC };

static const struct timed_call {
    uint64_t number;
    int argument;
    enum unit unit;
    enum vms_timeout_form form;
} timed_calls[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, 3, MILLISECONDS, VMS_TIMEOUT_IN_REGISTER},
    {SYS_select, 4, TIMEVAL, VMS_TIMEOUT_COUNTED_DOWN},
#endif
    {SYS_epoll_pwait, 3, MILLISECONDS, VMS_TIMEOUT_IN_REGISTER},
    {VMS_EPOLL_PWAIT2, 3, TIMESPEC, VMS_TIMEOUT_IN_MEMORY},
    {SYS_rt_sigtimedwait, 2, TIMESPEC, VMS_TIMEOUT_IN_MEMORY},
    {SYS_semtimedop, 3, TIMESPEC, VMS_TIMEOUT_IN_MEMORY},
    {SYS_io_getevents, 4, TIMESPEC, VMS_TIMEOUT_IN_MEMORY},
    {SYS_io_pgetevents, 4, TIMESPEC, VMS_TIMEOUT_IN_MEMORY},
    {VMS_IO_URING_ENTER, 4, RING_TIMESPEC, VMS_TIMEOUT_IN_MEMORY},
    {SYS_ppoll, 2, TIMESPEC, VMS_TIMEOUT_COUNTED_DOWN},
    {SYS_pselect6, 4, TIMESPEC, VMS_TIMEOUT_COUNTED_DOWN},
};

static const struct timed_call *look_up(const struct vms_call *call)
{
    for (size_t i = 0; i < VMS_COUNT(timed_calls); i++) {
        if (timed_calls[i].number == call->number)
            return &timed_calls[i];
    }
    return NULL;
}

static bool read_whole(struct vms_target *target, uint64_t address, void *data, size_t size)
{
    return vms_target_read(target, address, data, size) == size;
}

/* 0 if the call waits without end, or until a time that no stop moves. */
static uint64_t address_of_timeout(struct vms_target *target, const struct timed_call *timed,
                                   const struct vms_call *call)
{
    uint64_t address = call->arguments[timed->argument];
    if (timed->unit != RING_TIMESPEC)
        return address;
    bool is_relative =
        (call->arguments[RING_FLAGS] & (RING_EXTENDED | RING_ABSOLUTE | RING_REGISTERED)) == RING_EXTENDED;
    return is_relative && read_whole(target, address + RING_TIMEOUT * sizeof address, &address, sizeof address)
               ? address
               : 0;
}

enum vms_timeout_form vms_timeout_form(struct vms_target *target, const struct vms_call *call)
{
    const struct timed_call *timed = look_up(call);
    bool has_one = timed && (timed->unit == MILLISECONDS ? (int)call->arguments[timed->argument] >= 0
                                                         : address_of_timeout(target, timed, call) != 0);
    return has_one ? timed->form : VMS_NO_TIMEOUT_ARGUMENT;
}

uint64_t vms_timeout_stored_deadline(struct vms_target *target, const struct vms_call *call, uint64_t address)
{
    const struct timed_call *timed = look_up(call);
    struct vms_timeout_storage storage;
    if (!timed || !read_whole(target, address, &storage, sizeof storage))
        return VMS_UNKNOWN;
    bool is_ours = timed->unit == MILLISECONDS ? call->arguments[timed->argument] >> 32 == SHORTENED >> 32
                                               : address_of_timeout(target, timed, call) == address;
    return is_ours ? storage.deadline_ns : VMS_UNKNOWN;
}

uint64_t vms_timeout_length(struct vms_target *target, const struct vms_call *call)
{
    const struct timed_call *timed = look_up(call);
    if (timed->unit == MILLISECONDS)
        return (uint32_t)call->arguments[timed->argument] * VMS_MILLISECOND;
    uint64_t parts[2];
    if (!read_whole(target, address_of_timeout(target, timed, call), parts, sizeof parts) || parts[0] > INT32_MAX)
        return VMS_UNKNOWN;
    return parts[0] * VMS_SECOND + parts[1] * (timed->unit == TIMEVAL ? 1000 : 1);
}

void vms_timeout_shorten(struct vms_target *target, pid_t thread, const struct vms_call *call, uint64_t deadline_ns,
                         uint64_t *arguments, struct vms_timeout_storage *storage, uint64_t address)
{
    const struct timed_call *timed = look_up(call);
    uint64_t *argument = &arguments[timed->argument], now = vms_monotonic_ns();
    uint64_t left = deadline_ns > now ? deadline_ns - now : 0;
    *storage = (struct vms_timeout_storage){
        .remaining = {(time_t)(left / VMS_SECOND), (long)(left % VMS_SECOND / (timed->unit == TIMEVAL ? 1000 : 1))},
        .deadline_ns = deadline_ns};
    if (timed->form == VMS_TIMEOUT_COUNTED_DOWN) {
        vms_tracee_write(thread, *argument, &storage->remaining, sizeof storage->remaining);
    } else if (timed->unit == MILLISECONDS) {
        *argument = SHORTENED | (uint64_t)vms_milliseconds_until(deadline_ns);
    } else if (timed->unit == TIMESPEC) {
        *argument = address;
    } else if (read_whole(target, call->arguments[timed->argument], storage->ring_arguments,
                          sizeof storage->ring_arguments)) {
        storage->ring_arguments[RING_TIMEOUT] = address;
        *argument = address + offsetof(struct vms_timeout_storage, ring_arguments);
    }
}
