#include "agent/recorder/keeper/callers.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/recorder/abi/socket.h"
#include "common/base/memory.h"
#include "common/base/units.h"

enum { MOST_CALLERS = 256, BACK_OFF_MS = 500, OPEN_FILES_ON_MACOS = 10240 };

void vms_callers_watch(const struct vms_callers *callers, vms_polls *polls)
{
    VMS_EACH(caller, &callers->silent)
        vms_vec_push(polls, (struct pollfd){.fd = *caller, .events = POLLIN});
    vms_vec_push(polls, (struct pollfd){.fd = callers->listener, .events = POLLIN});
}

/* False if more may be waiting. */
static bool accept_callers(struct vms_callers *callers)
{
    for (int i = 0; i < MOST_CALLERS; i++) {
        int caller = vms_recorder_socket_accept(callers->listener);
        if (caller < 0 && (errno == EMFILE || errno == ENFILE))
            vms_sleep_ns(BACK_OFF_MS * VMS_MILLISECOND); /* the listener stays ready, so this would spin */
        if (caller < 0)
            return true;
        vms_vec_push(&callers->silent, caller);
    }
    return false;
}

/* The order ensures that a table is here before anyone who saw it asks. Silent callers make way for new ones. */
void vms_callers_serve(struct vms_callers *callers, void (*serve)(void *context, int connection), void *context)
{
    for (bool drained = false; !drained;) {
        drained = accept_callers(callers);
        size_t silent = 0, count = callers->silent.count;
        for (size_t i = 0; i < count; i++) {
            int caller = callers->silent.items[i];
            bool ready = poll(&(struct pollfd){.fd = caller, .events = POLLIN}, 1, 0) > 0;
            if (ready)
                serve(context, caller);
            if (ready || count - i > MOST_CALLERS)
                close(caller);
            else
                callers->silent.items[silent++] = caller;
        }
        callers->silent.count = silent;
    }
}

void vms_callers_deinit(struct vms_callers *callers)
{
    VMS_EACH(caller, &callers->silent)
        close(*caller);
    vms_vec_deinit(&callers->silent);
}

void vms_allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    /* macOS may refuse more, although its hard limit is infinite. */
    limit.rlim_cur = limit.rlim_max == RLIM_INFINITY ? VMS_MAX(limit.rlim_cur, OPEN_FILES_ON_MACOS) : limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}
