/* What must happen once in each program, before any hook does its work. */
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "agent/recorder/library/keeper_calls.h"
#include "agent/recorder/library/linux/allocators.h"
#include "agent/recorder/library/linux/code.h"
#include "agent/recorder/library/linux/hooks.h"
#include "agent/recorder/library/linux/kernel.h"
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

/* A preloaded library comes before the C library. */
static bool is_loaded_late(void)
{
    for (const struct link_map *image = vms_symbols_recorder(); image; image = image->l_next)
        if (vms_image_is_c_library(image))
            return false;
    return true;
}

static void leave_label(void)
{
    long fd = VMS_KERNEL(SYS_memfd_create, (long)VMS_LOADED_LATE_LABEL, MFD_CLOEXEC);
    if (fd < 0)
        return;
    VMS_KERNEL(SYS_mmap, 0, 1, PROT_NONE, MAP_PRIVATE, fd);
    VMS_KERNEL(SYS_close, fd);
}

/* This runs in the constructor, and so under the loader's lock: no image is half loaded, and none comes or goes. The
 * hooks pass every call on until an agent attaches. */
static void prepare_running_program(const struct link_map *allocator)
{
    leave_label();
    vms_own_keeper_set(&(struct vms_keeper_endpoint){0});
    vms_recorder_socket_may_call = vms_filters_allow_keeper_calls;
    if (!vms_os_prepare(on_thread_exit) || !vms_record_prepare())
        return;
    vms_record_start();
    vms_state_add_flag(VMS_TABLE_ATTACHED);
    if (allocator == vms_symbols_executable())
        vms_state_add_flag(VMS_TABLE_BYPASSED);
    vms_patching_prepare_late(allocator);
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
    vms_loaded_late = is_loaded_late();
    const struct link_map *allocator = vms_next_find_all(), *first_allocator = NULL;
    vms_code_prepare();
    stage = PREPARED;
    if (vms_loaded_late) {
        prepare_running_program(allocator);
    } else if (start_recording()) {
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

VMS_EXPORT void vmsnap_recorder_attach(struct vms_attach_request *request);

/* An agent has one of the program's threads call this, with its signals blocked. */
void vmsnap_recorder_attach(struct vms_attach_request *request)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (request->version != VMS_ATTACH_VERSION)
        request->result = VMS_ATTACH_OTHER_VERSION;
    else if (!vms_loaded_late)
        request->result = VMS_ATTACH_PRELOADED;
    else if (!vms_state_is_prepared())
        request->result = VMS_ATTACH_NO_TABLE;
    else
        request->result = request->verb == VMS_ATTACH_START ? vms_record_attach(request) : vms_record_detach(request);
    pthread_setcancelstate(cancel_state, NULL);
}
