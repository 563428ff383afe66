#include "agent/platform/darwin/tools.h"

#include <unistd.h>

#include "agent/platform/darwin/deputy.h"
#include "common/base/file.h"

#define RUN_BY_HAND "run `%s %d` on that machine to see what it says"

enum { FIRST_SIGNAL_STATUS = 129, LAST_SIGNAL_STATUS = 159, REFUSED_STATUS = 255 };

static const enum vms_apple_tool writers[VMS_TOOL_JOBS] = {
    [VMS_TOOL_REGIONS] = VMS_APPLE_VMMAP,     [VMS_TOOL_BLOCKS] = VMS_APPLE_HEAP,
    [VMS_TOOL_CLASS_TOTALS] = VMS_APPLE_HEAP, [VMS_TOOL_HISTORY] = VMS_APPLE_MALLOC_HISTORY,
    [VMS_TOOL_LEAKS] = VMS_APPLE_LEAKS,       [VMS_TOOL_SAMPLES] = VMS_APPLE_SAMPLE,
};

void vms_tools_prepare(struct vms_target *target)
{
    if (!target->deputy && geteuid() == 0 && vms_target_owner(target).user != 0)
        target->deputy = vms_deputy_start(target);
}

static bool open_report(pid_t pid, struct vms_tool_command command, int status, struct vms_tool_report *report,
                        struct vms_error *why)
{
    const char *name = vms_tool_name(command);
    struct vms_apple_needs needs = {.tool = writers[command.job], .uncut = true};
    if (status >= FIRST_SIGNAL_STATUS && status <= LAST_SIGNAL_STATUS) {
        vms_fail(why, VMS_ERR_FAILED, "", "%s died of signal %d", name, status - FIRST_SIGNAL_STATUS + 1);
        return vms_hint(why, RUN_BY_HAND, name, pid);
    }
    /* The text decides and not the status, which is 1 when `leaks` finds any. */
    if (!vms_apple_text_open(fileno(report->spool), name, needs, &report->text, why)) {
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

static bool execute_ourselves(const struct vms_target *target, struct vms_tool_command command,
                              struct vms_tool_report *report, int *status, struct vms_error *why)
{
    report->spool = tmpfile();
    return report->spool ? vms_tool_execute(command, target->facts.pid, fileno(report->spool), status, why)
                         : vms_fail_errno(why, "create", "a temporary file");
}

static bool execute_as_root(const struct vms_target *target, struct vms_tool_command command,
                            struct vms_tool_report *report, int *status, struct vms_error *why)
{
    VMS_AUTO_CLOSE int spool = -1;
    if (!vms_deputy_execute(target->deputy, command, &spool, status, why))
        return false;
    if (!(report->spool = fdopen(spool, "r")))
        return vms_fail_errno(why, "open", "a temporary file");
    spool = -1;
    return true;
}

bool vms_tool_run(const struct vms_target *target, struct vms_tool_command command, struct vms_tool_report *report,
                  struct vms_error *why)
{
    int status = 0;
    pid_t pid = target->facts.pid;
    if (execute_ourselves(target, command, report, &status, why) && open_report(pid, command, status, report, why))
        return true;
    vms_tool_report_deinit(report);
    /* The status covers a refusal in words that we do not know. */
    bool refused = why->code == VMS_ERR_DENIED || (why->code == VMS_ERR_INVALID && status == REFUSED_STATUS);
    if (refused && target->deputy && geteuid() != 0 && execute_as_root(target, command, report, &status, why) &&
        open_report(pid, command, status, report, why))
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
