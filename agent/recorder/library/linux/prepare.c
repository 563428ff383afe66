/* What must happen once in each program, before any hook does its work. */
#include <errno.h>
#include <unistd.h>

#include "agent/recorder/library/keeper_calls.h"
#include "agent/recorder/library/linux/code.h"
#include "agent/recorder/library/linux/hooks.h"
#include "agent/recorder/library/linux/next.h"
#include "agent/recorder/library/linux/patching.h"
#include "agent/recorder/library/linux/seccomp.h"
#include "agent/recorder/library/linux/symbols.h"
#include "agent/recorder/library/state.h"

enum { UNPREPARED, PREPARING, PREPARED };
static atomic_int stage;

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

static bool start_recording(void)
{
    if (!environ)
        environ = initial_environment();
    vms_seccomp_prepare();
    vms_recorder_socket_may_call = vms_filters_allow_keeper_calls;
    return vms_own_keeper() && vms_os_prepare(on_thread_exit) && vms_record_prepare() && vms_record_start();
}

/* Starting a thread allocates, so only a program with its own malloc can have two threads here. */
__attribute__((noinline)) static void prepare(void)
{
    if (!atomic_compare_exchange_strong(&stage, &(int){UNPREPARED}, PREPARING)) {
        while (stage != PREPARED)
            continue;
        return;
    }
    int saved_errno = errno;
    const struct link_map *allocator = vms_next_find_all(), *first_allocator = NULL;
    vms_code_prepare();
    stage = PREPARED;
    if (start_recording()) {
        vms_dynamic_symbols_search(vms_symbols_executable(), "malloc", &first_allocator);
        if (first_allocator == vms_symbols_executable())
            vms_state_add_flag(VMS_TABLE_BYPASSED);
        vms_patching_prepare(allocator);
    }
    errno = saved_errno;
}

void vms_hooks_prepare(void)
{
    if (VMS_RARELY(atomic_load_explicit(&stage, memory_order_acquire) != PREPARED))
        prepare();
}

/* Other libraries' constructors may have called a hook already. Our other constructors come after this. */
__attribute__((constructor(101))) static void on_load(void)
{
    vms_hooks_prepare();
}
