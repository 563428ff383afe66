#include "agent/recorder/library/os.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "agent/recorder/abi/linux/clock.h"
#include "agent/recorder/library/keeper_calls.h"
#include "agent/recorder/library/linux/filters.h"
#include "agent/recorder/library/linux/kernel.h"
#include "agent/recorder/library/linux/ptracer.h"
#include "agent/recorder/library/linux/space.h"
#include "agent/recorder/library/state.h"
#include "agent/recorder/library/waiter_calls.h"

/* Any other model may allocate on first use. */
static _Thread_local uint64_t thread_word __attribute__((tls_model("initial-exec")));
static pthread_key_t exit_key;
static int64_t clock_offset_ns;
static uint32_t clock_shift;

bool vms_os_prepare(void (*on_thread_exit)(void *value))
{
    return pthread_key_create(&exit_key, on_thread_exit) == 0;
}

/* Zeros if it cannot be read. Other threads of a running program would see a soft limit lifted, so there it counts as
 * a hard one. */
static struct rlimit64 limit_on(long resource)
{
    struct rlimit64 limit = {0};
    VMS_KERNEL(SYS_prlimit64, 0, resource, 0, (long)&limit);
    if (vms_loaded_late)
        limit.rlim_max = limit.rlim_cur;
    return limit;
}

static bool set_soft_limit(long resource, struct rlimit64 limit, rlim64_t soft)
{
    struct rlimit64 wanted = {soft, limit.rlim_max};
    return limit.rlim_cur == limit.rlim_max || VMS_KERNEL(SYS_prlimit64, 0, resource, (long)&wanted) == 0;
}

uint64_t vms_os_largest_table(void)
{
    return limit_on(RLIMIT_FSIZE).rlim_max;
}

static void *create_table(uint64_t size)
{
    char label[sizeof VMS_TABLE_LABEL + 16 + sizeof VMS_ATTACHED_LABEL] = VMS_TABLE_LABEL;
    vms_recorder_socket_spell(vms_own_keeper()->name, label + sizeof VMS_TABLE_LABEL - 1);
    if (vms_loaded_late)
        memcpy(label + strlen(label), VMS_ATTACHED_LABEL, sizeof VMS_ATTACHED_LABEL);
    int fd = (int)VMS_KERNEL(SYS_memfd_create, (long)label, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return NULL;
    void *table = NULL;
    if (VMS_KERNEL(SYS_ftruncate, fd, (long)size) == 0 &&
        VMS_KERNEL(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0) {
        vms_waiter_give(fd, program_invocation_short_name);
        vms_keeper_give(fd, NULL, program_invocation_short_name);
        table = vms_space_map_table(fd, size);
    }
    VMS_KERNEL(SYS_close, fd);
    return table;
}

/* The soft limits are for the program's own files, and are lifted for this moment. Going over the one on file size
 * would raise a signal. */
void *vms_os_reserve_table(uint64_t size)
{
    if (!vms_filters_allow_keeper_calls())
        return NULL;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct rlimit64 file_size = limit_on(RLIMIT_FSIZE), descriptors = limit_on(RLIMIT_NOFILE);
    bool fits = set_soft_limit(RLIMIT_FSIZE, file_size, file_size.rlim_max) || size <= file_size.rlim_cur;
    set_soft_limit(RLIMIT_NOFILE, descriptors, descriptors.rlim_max);
    if (!vms_loaded_late) /* the program may have named a tracer of its own before */
        vms_ptracer_name_keeper();
    void *table = fits ? create_table(size) : NULL;
    set_soft_limit(RLIMIT_NOFILE, descriptors, descriptors.rlim_cur);
    set_soft_limit(RLIMIT_FSIZE, file_size, file_size.rlim_cur);
    pthread_setcancelstate(cancel_state, NULL);
    return table;
}

/* No mask has every bit, since two signals cannot be blocked. */
uint64_t vms_os_block_signals(void)
{
    uint64_t all = UINT64_MAX, mask = UINT64_MAX;
    VMS_KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, (long)&mask, sizeof mask);
    return mask;
}

void vms_os_restore_signals(uint64_t mask)
{
    if (mask != UINT64_MAX)
        VMS_KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, sizeof mask);
}

uint64_t vms_os_thread_word(void)
{
    return thread_word;
}

void vms_os_set_thread_word(uint64_t word)
{
    thread_word = word;
}

/* The C library has room in each thread for its first keys, and allocates for the others. */
bool vms_os_watch_thread_exit(void)
{
    enum { KEYS_WITH_ROOM = 32 };
    return exit_key < KEYS_WITH_ROOM && pthread_setspecific(exit_key, &exit_key) == 0;
}

/* The id of a thread's CPU clock is made from its own, which the C library remembers. */
uint64_t vms_os_thread_id(void)
{
    long id = VMS_KERNEL(SYS_gettid, 0);
    clockid_t clock;
    if (id < 0)
        id = pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(clock >> 3) : 0;
    return (uint64_t)id;
}

void vms_os_thread_name(char *name)
{
    VMS_KERNEL(SYS_prctl, PR_GET_NAME, (long)name);
}

/* A child that cannot read it most likely has its parent's. */
int64_t vms_os_measure_clock_offset(void)
{
    char text[VMS_CLOCK_OFFSETS_SIZE];
    if (vms_kernel_read_file("/proc/self/timens_offsets", text, sizeof text))
        clock_offset_ns = vms_parse_clock_offset(text);
    clock_shift = vms_table_clock_shift(clock_offset_ns);
    return clock_offset_ns;
}

uint32_t vms_os_tick(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint32_t)now.tv_sec * (uint32_t)(1000000000 / VMS_TABLE_TICK_NS) +
           (uint32_t)now.tv_nsec / (uint32_t)VMS_TABLE_TICK_NS - clock_shift;
}

/* Only sleeping lets a holder of lower priority run. */
void vms_os_yield(unsigned attempt)
{
    enum { YIELDS = 8, NAP_NS = 50000 };
    static const struct timespec nap = {.tv_nsec = NAP_NS};
    if (attempt < YIELDS)
        VMS_KERNEL(SYS_sched_yield, 0);
    else
        VMS_KERNEL(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, (long)&nap);
}
