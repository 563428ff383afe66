#include "agent/platform/darwin/tools.h"

#include <signal.h>

#include "agent/platform/darwin/deadline.h"
#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"

#define LONGEST_OUTPUT (UINT64_C(4) << 30)
#define RUN_BY_HAND "run `%s %d` on that machine to see what it says"

enum { CHUNK_SIZE = 64 << 10, FIRST_SIGNAL_STATUS = 129, LAST_SIGNAL_STATUS = 159 };

struct vms_label vms_pid_label(const struct vms_target *target)
{
    struct vms_label label;
    snprintf(label.text, sizeof label.text, "%d", target->facts.pid);
    return label;
}

static bool start(const struct vms_tool_call *call, int *output, pid_t *child, struct vms_error *why)
{
    static const char *const environment[] = {"PATH=/usr/bin:/bin", "LC_ALL=C", NULL};
    int ends[2];
    if (!vms_os_socket_pair(ends))
        return vms_fail_errno(why, "start", call->argv[0]);
    *output = ends[0];
    VMS_AUTO_CLOSE int theirs = ends[1];
    VMS_AUTO_FREE char *path = vms_format("/usr/bin/%s", call->argv[0]);
    /* It stays in our process group, and so ends with a worker that is killed. */
    struct vms_spawn spawn = {path, call->argv, environment, {VMS_SPAWN_NULL, theirs, theirs, VMS_SPAWN_NULL}, false};
    return vms_spawn(&spawn, child, why) ||
           vms_hint(why, "install Apple's Command Line Tools there: xcode-select --install");
}

static bool spool_output(const struct vms_tool_call *call, int output, int spool, struct vms_error *why)
{
    uint64_t deadline = vms_monotonic_ns() + call->time_limit_ns;
    VMS_AUTO_FREE char *chunk = vms_alloc(1, CHUNK_SIZE);
    for (uint64_t total = 0; total <= LONGEST_OUTPUT;) {
        ssize_t got = vms_read_before(output, chunk, CHUNK_SIZE, deadline);
        if (got == 0)
            return true;
        if (got < 0)
            return vms_fail(why, VMS_ERR_TIMED_OUT, "take the snapshot again when that machine is less busy",
                            "%s was stopped after %s", call->argv[0], vms_duration_label(call->time_limit_ns).text);
        if (!vms_write_all(spool, chunk, (size_t)got, "a temporary file", why))
            return false;
        total += (uint64_t)got;
    }
    return vms_fail(why, VMS_ERR_FAILED, "run it by hand, into a file", "%s was stopped after printing %s",
                    call->argv[0], vms_size_label(LONGEST_OUTPUT).text);
}

static bool open_report(pid_t pid, const struct vms_tool_call *call, int status, struct vms_tool_report *report,
                        struct vms_error *why)
{
    const char *name = call->argv[0];
    if (status >= FIRST_SIGNAL_STATUS && status <= LAST_SIGNAL_STATUS) {
        vms_fail(why, VMS_ERR_FAILED, "", "%s died of signal %d", name, status - FIRST_SIGNAL_STATUS + 1);
        return vms_hint(why, RUN_BY_HAND, name, pid);
    }
    /* The text decides and not the status, which is 1 when `leaks` finds any. */
    if (!vms_apple_text_open(fileno(report->spool), name, call->needs, &report->text, why)) {
        if (why->code == VMS_ERR_DENIED)
            return vms_hint(why, VMS_RUN_AS_OWNER);
        if (why->code != VMS_ERR_INVALID)
            return false;
        if (status)
            vms_fail(why, VMS_ERR_INVALID, "", "%s ended with status %d and no usable report", name, status);
        return vms_hint(why, RUN_BY_HAND, name, pid);
    }
    const Vms__Process *process = &vms_apple_text_facts(report->text)->process;
    return !process->has_pid || process->pid == (uint64_t)pid ||
           vms_fail(why, VMS_ERR_FAILED, VMS_RUN_DOCTOR, "%s reported on another process", name);
}

static bool run(pid_t pid, const struct vms_tool_call *call, struct vms_tool_report *report, struct vms_error *why)
{
    VMS_AUTO_CLOSE int output = -1;
    pid_t child;
    if (!(report->spool = tmpfile()))
        return vms_fail_errno(why, "create", "a temporary file");
    if (!start(call, &output, &child, why))
        return false;
    bool ended = spool_output(call, output, fileno(report->spool), why);
    if (!ended)
        kill(child, SIGKILL);
    int status = vms_wait(child);
    return ended && open_report(pid, call, status, report, why);
}

bool vms_tool_run(const struct vms_target *target, const struct vms_tool_call *call, struct vms_tool_report *report,
                  struct vms_error *why)
{
    if (run(target->facts.pid, call, report, why))
        return true;
    vms_tool_report_deinit(report);
    return false;
}

void vms_tool_report_deinit(struct vms_tool_report *report)
{
    vms_apple_text_destroy(report->text);
    if (report->spool)
        fclose(report->spool);
    *report = (struct vms_tool_report){0};
}
