#include "agent/recorder/preload/os.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "agent/recorder/preload/keeper_calls.h"
#include "agent/recorder/preload/linux/space.h"
#include "agent/recorder/preload/record.h"

/* Any other model may allocate on first use. */
static _Thread_local uint64_t thread_word __attribute__((tls_model("initial-exec")));
static pthread_key_t exit_key;

static void on_thread_exit(void *unused)
{
    (void)unused;
    vms_record_thread_exit();
}

/* The C library sets `environ` just after a program's earliest constructors, which may allocate. */
static char **initial_environment(void)
{
    extern void *__libc_stack_end; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's
    long *argc = __libc_stack_end;
    return (char **)(argc + 1) + *argc + 1;
}

bool vms_os_prepare(void)
{
    if (!environ)
        environ = initial_environment();
    return vms_keeper_door() && pthread_key_create(&exit_key, on_thread_exit) == 0;
}

uint64_t vms_os_largest_table(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static void *map_table(int fd, uint64_t size)
{
    /* Going over the limit on file size would raise a signal. */
    if (size > vms_os_largest_table() || ftruncate(fd, (off_t)size) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return NULL;
    vms_keeper_give(fd, NULL, program_invocation_short_name);
    return vms_space_plant_table(fd, size);
}

void *vms_os_reserve_table(uint64_t size)
{
    char label[sizeof VMS_TABLE_LABEL + 16] = VMS_TABLE_LABEL;
    vms_door_spell(vms_keeper_door()->name, label + sizeof VMS_TABLE_LABEL - 1);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int fd = memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *table = fd < 0 ? NULL : map_table(fd, size);
    if (fd >= 0)
        close(fd);
    pthread_setcancelstate(cancel_state, NULL);
    return table;
}

uint64_t vms_os_thread_word(void)
{
    return thread_word;
}

void vms_os_set_thread_word(uint64_t word)
{
    thread_word = word;
}

void vms_os_watch_thread_exit(void)
{
    pthread_setspecific(exit_key, &exit_key);
}

uint64_t vms_os_thread_id(void)
{
    return (uint64_t)syscall(SYS_gettid);
}

void vms_os_thread_name(char *name)
{
    syscall(SYS_prctl, PR_GET_NAME, name, 0, 0, 0);
}

uint32_t vms_os_tick(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint32_t)now.tv_sec * (uint32_t)(1000000000 / VMS_TABLE_TICK_NS) +
           (uint32_t)now.tv_nsec / (uint32_t)VMS_TABLE_TICK_NS;
}

/* Only sleeping lets a holder of lower priority run. The C library's sleep would be a cancellation point. */
void vms_os_yield(unsigned attempt)
{
    enum { YIELDS = 8, NAP_NS = 50000 };
    if (attempt < YIELDS)
        sched_yield();
    else
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
}
