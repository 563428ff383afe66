#include "agent/platform/linux/stops/status.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <time.h>

#include "common/base/text.h"

#define LAGS_LAST (100 * VMS_MILLISECOND)

enum { LONGEST_STATUS = 1 << 20, LONGEST_STAT = 2048, CPU_FIELD = 39 };

/* NULL if it is no thread of the process. */
static const char *read_file_of(const struct vms_proc *proc, pid_t thread, const char *name, size_t limit,
                                struct vms_buffer *text)
{
    VMS_AUTO_FREE char *path = vms_format("task/%d/%s", thread, name);
    return vms_proc_read(proc->folder, path, limit, text) ? vms_buffer_text(text) : NULL;
}

static const char *after(const char *text, const char *key, const char *otherwise)
{
    const char *at = text ? strstr(text, key) : NULL;
    return at ? at + strlen(key) : otherwise;
}

static uint64_t number_after(const char *text, const char *key, int base)
{
    return strtoull(after(text, key, "0"), NULL, base);
}

struct vms_thread_status vms_thread_status(const struct vms_proc *proc, pid_t thread)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer storage = {0};
    const char *text = read_file_of(proc, thread, "status", LONGEST_STATUS, &storage);
    uint64_t pending = number_after(text, "\nSigPnd:", 16) | number_after(text, "\nShdPnd:", 16);
    uint64_t caught = number_after(text, "\nSigCgt:", 16);
    return (struct vms_thread_status){
        .state = *after(text, "\nState:\t", "X"),
        .tracer = (pid_t)number_after(text, "\nTracerPid:", 10),
        .sleeps = number_after(text, "\nvoluntary_ctxt_switches:", 10),
        .caught_signals = caught,
        .has_signal_to_handle = (pending & caught & ~number_after(text, "\nSigBlk:", 16)) != 0,
        .has_seccomp = number_after(text, "\nSeccomp:", 10) != 0,
        .has_shadow_stack = vms_starts_with(after(text, "\nx86_Thread_features:\t", ""), "shstk"),
    };
}

/* From a `sched` file: "se.exec_start   :   MILLISECONDS.NANOSECONDS", below a heading with the thread's name. */
static uint64_t parse_last_run(const char *text)
{
    const char *value = after(after(text, "-\nse.exec_start  ", NULL), ":", NULL);
    char *fraction;
    uint64_t milliseconds = value ? strtoull(value, &fraction, 10) : 0;
    return milliseconds && *fraction == '.' ? milliseconds * VMS_MILLISECOND + strtoull(fraction + 1, NULL, 10)
                                            : VMS_UNKNOWN;
}

struct vms_last_run vms_thread_last_run(const struct vms_proc *proc, pid_t thread)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer storage = {0};
    uint64_t time_ns = parse_last_run(read_file_of(proc, thread, "sched", LONGEST_STAT, &storage));
    const char *text = read_file_of(proc, thread, "stat", LONGEST_STAT, &storage);
    const char *field = text ? strrchr(text, ')') : NULL; /* the end of the second, which may hold spaces */
    for (int number = 2; field && number < CPU_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? (struct vms_last_run){time_ns, (unsigned)strtoul(field, NULL, 10)}
                 : (struct vms_last_run){VMS_UNKNOWN, 0};
}

/* The one way to read a CPU's clock is to run there, and see when we last ran. */
static uint64_t read_clock_of(unsigned cpu)
{
    cpu_set_t former, only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_getaffinity(0, sizeof former, &former) != 0 || sched_setaffinity(0, sizeof only, &only) != 0)
        return VMS_UNKNOWN;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){0}); /* brings the scheduler's record up to date */
    bool was_read = vms_proc_read(AT_FDCWD, "/proc/thread-self/sched", LONGEST_STAT, &text);
    sched_setaffinity(0, sizeof former, &former);
    return was_read ? parse_last_run(vms_buffer_text(&text)) : VMS_UNKNOWN;
}

uint64_t vms_last_run_time(struct vms_last_run run, struct vms_clock_lags *lags)
{
    uint64_t now = vms_monotonic_ns();
    if (run.time_ns == VMS_UNKNOWN)
        return now;
    if (now - lags->measured_at > LAGS_LAST) {
        vms_map_deinit(&lags->of_cpu);
        *lags = (struct vms_clock_lags){.measured_at = now};
    }
    uint64_t *lag = vms_map_at(&lags->of_cpu, run.cpu);
    if (!*lag) {
        uint64_t clock = read_clock_of(run.cpu);
        if (clock == VMS_UNKNOWN)
            return now;
        *lag = vms_monotonic_ns() - clock; /* it wraps if that clock leads, and wraps back below */
    }
    return VMS_MIN(run.time_ns + *lag, now);
}
