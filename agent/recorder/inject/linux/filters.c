/* Inherited seccomp filters cannot be read, so the library's calls are tried under them in a child. */
#include "agent/recorder/inject/linux/filters.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/recorder/abi/linux/calls.h"
#include "agent/recorder/keeper/orphans.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/text.h"

static unsigned long count_filters(void)
{
    enum { LONGEST_STATUS = 1 << 20 };
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    bool was_read = vms_read_file("/proc/self/status", LONGEST_STATUS, &text, &(struct vms_error){0});
    return was_read ? vms_filters_in_status(vms_buffer_text(&text), 0) : 0;
}

static void make_calls(const struct vms_call *calls, size_t count)
{
    for (const struct vms_call *call = calls; call < calls + count; call++) {
        const long *with = call->arguments;
        syscall(call->number, with[0], with[1], with[2], with[3], with[4], with[5]);
    }
}

/* The child is hidden, so that the program finds no SIGCHLD of ours pending. */
static bool survives_calls(void)
{
    pid_t child = vms_fork_hidden();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        signal(SIGSYS, SIG_DFL);
        make_calls(vms_keeper_calls, VMS_COUNT(vms_keeper_calls));
        make_calls(vms_other_calls, VMS_COUNT(vms_other_calls));
        _exit(EXIT_SUCCESS);
    }
    int status;
    return child > 0 && waitpid(child, &status, __WALL) == child && status == 0;
}

bool vms_recorder_vet_filters(void)
{
    unsigned long count = count_filters();
    bool tolerant = !count || survives_calls();
    VMS_AUTO_FREE char *digits = vms_format("%0*lu", VMS_FILTERS_DIGITS, tolerant ? count : 0);
    setenv(VMS_FILTERS_VARIABLE, digits, 1);
    return tolerant;
}
