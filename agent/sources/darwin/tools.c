#include "agent/sources/darwin/tools.h"

#include <unistd.h>

#include "agent/broker/darwin/root_helper.h"
#include "agent/platform/darwin/hints.h"
#include "common/base/file.h"

enum { FIRST_SIGNAL_STATUS = 129, LAST_SIGNAL_STATUS = 159, REFUSED_STATUS = 255 };

static const enum vms_apple_tool writers[VMS_TOOL_JOBS] = {
    [VMS_TOOL_REGIONS] = VMS_APPLE_VMMAP,     [VMS_TOOL_BLOCKS] = VMS_APPLE_HEAP,
    [VMS_TOOL_CLASS_TOTALS] = VMS_APPLE_HEAP, [VMS_TOOL_HISTORY] = VMS_APPLE_MALLOC_HISTORY,
    [VMS_TOOL_LEAKS] = VMS_APPLE_LEAKS,       [VMS_TOOL_SAMPLES] = VMS_APPLE_SAMPLE,
};

/* One run of a tool. */
struct attempt {
    struct vms_tools *tools;
    struct vms_tool_command command;
    struct vms_tool_report *report;
    struct vms_error *why;
    struct vms_tool_ending ending;
    struct vms_apple_messages said;
};

static bool hint_by_hand(const struct attempt *attempt)
{
    const char *name = vms_tool_name(attempt->command);
    pid_t pid = attempt->tools->pid;
    return pid ? vms_hint(attempt->why, "run `%s %d` on that machine to see what it says", name, pid)
               : vms_hint(attempt->why, "run `%s` on the file to see what it says", name);
}

static bool fail_refused(const struct attempt *attempt)
{
    *attempt->why = attempt->said.refusal;
    vms_context(attempt->why, "%s", vms_tool_name(attempt->command));
    return attempt->why->code == VMS_ERR_DENIED && vms_hint(attempt->why, VMS_RUN_AS_OWNER);
}

static bool fail_with_status(const struct attempt *attempt)
{
    vms_fail(attempt->why, VMS_ERR_INVALID, "", "%s ended with status %d and no usable report",
             vms_tool_name(attempt->command), attempt->ending.status);
    return hint_by_hand(attempt);
}

/* The text decides and not the status, which is 1 when `leaks` finds any. */
static bool open_report(const struct attempt *attempt)
{
    struct vms_tool_report *report = attempt->report;
    struct vms_error *why = attempt->why;
    const char *name = vms_tool_name(attempt->command);
    struct vms_apple_needs needs = {.tool = writers[attempt->command.job], .uncut = true, .said = &attempt->said};
    if (!vms_apple_text_open(fileno(report->streams.output), name, needs, &report->text, why)) {
        if (why->code == VMS_ERR_DENIED)
            return vms_hint(why, VMS_RUN_AS_OWNER);
        if (why->code != VMS_ERR_INVALID)
            return false;
        return attempt->ending.status ? fail_with_status(attempt) : hint_by_hand(attempt);
    }
    const Vms__Process *process = &vms_apple_text_facts(report->text)->process;
    return !attempt->tools->pid || !process->has_pid || process->pid == (uint64_t)attempt->tools->pid ||
           vms_fail(why, VMS_ERR_FAILED, VMS_RUN_DOCTOR, "%s reported on another process", name);
}

static bool judge(struct attempt *attempt)
{
    const char *name = vms_tool_name(attempt->command);
    const struct vms_tool_streams *streams = &attempt->report->streams;
    bool makes_graph = attempt->command.job == VMS_TOOL_GRAPH;
    int status = attempt->ending.status;
    if (!vms_tool_process_conclude(name, streams, &attempt->ending, NULL, attempt->why) ||
        !vms_apple_read_messages(&attempt->said, fileno(streams->errors), name, attempt->why) ||
        (makes_graph && !vms_apple_read_messages(&attempt->said, fileno(streams->output), name, attempt->why)))
        return false;
    if (attempt->said.is_fatal)
        return fail_refused(attempt);
    if (status >= FIRST_SIGNAL_STATUS && status <= LAST_SIGNAL_STATUS) {
        vms_fail(attempt->why, VMS_ERR_FAILED, "", "%s died of signal %d", name, status - FIRST_SIGNAL_STATUS + 1);
        return hint_by_hand(attempt);
    }
    if (!makes_graph)
        return open_report(attempt);
    return attempt->ending.wrote_graph ||
           (attempt->said.refusal.code ? fail_refused(attempt) : fail_with_status(attempt));
}

static bool limit_time(struct attempt *attempt)
{
    uint64_t deadline = attempt->tools->deadline_ns, now = vms_monotonic_ns();
    if (deadline && now >= deadline)
        return vms_fail(attempt->why, VMS_ERR_TIMED_OUT,
                        "take this process alone, or raise capture-timeout in vmagent.conf",
                        "the snapshot had no time left for Apple's tools");
    attempt->command.time_left_ns = deadline ? deadline - now : 0;
    return true;
}

/* Notes what spares the process further runs. */
static void learn_from_failure(const struct attempt *attempt)
{
    const struct vms_error *why = attempt->why;
    if (why->code == VMS_ERR_TIMED_OUT && !attempt->tools->why_no_pause.code)
        attempt->tools->why_no_pause = *why;
    if (why->code == VMS_ERR_UNSUPPORTED && attempt->said.is_fatal && attempt->command.job != VMS_TOOL_HISTORY)
        attempt->tools->why_no_heap = *why;
}

static bool run_once(struct attempt *attempt, bool by_root_helper)
{
    struct vms_tools *tools = attempt->tools;
    struct vms_tool_streams *streams = &attempt->report->streams;
    attempt->ending = (struct vms_tool_ending){0};
    attempt->said = (struct vms_apple_messages){0};
    if (attempt->command.route == VMS_FROM_GRAPH)
        attempt->said.zones = tools->not_in_graph;
    if (!limit_time(attempt) || !vms_tool_streams_open(streams, attempt->why)) {
        vms_tool_report_deinit(attempt->report);
        return false;
    }
    if (by_root_helper)
        vms_root_helper_execute(tools->root_helper, attempt->command, streams, &attempt->ending);
    else
        vms_tool_execute(attempt->command, tools->pid, &tools->graph_folder, streams, &attempt->ending);
    if (!judge(attempt)) {
        learn_from_failure(attempt);
        vms_tool_report_deinit(attempt->report);
        return false;
    }
    if (attempt->command.job == VMS_TOOL_GRAPH) {
        tools->graph = by_root_helper ? VMS_ROOT_HELPERS_GRAPH : VMS_OWN_GRAPH;
        tools->not_in_graph = attempt->said.zones; /* the tools that read it may not say so again */
    }
    return true;
}

static bool run_as_owner_or_root(struct attempt *attempt, enum vms_tool_route route)
{
    attempt->command.route = route;
    if (run_once(attempt, false))
        return true;
    /* The status covers a refusal in words that we do not know. */
    bool refused =
        attempt->why->code == VMS_ERR_DENIED || (!attempt->said.refusal.code && attempt->why->code == VMS_ERR_INVALID &&
                                                 attempt->ending.status == REFUSED_STATUS);
    return refused && attempt->tools->root_helper && geteuid() != 0 && run_once(attempt, true);
}

/* macOS allows few corpses at once, and may make one of a large process that has no memory in it. */
static bool corpse_may_be_the_cause(const struct attempt *attempt)
{
    enum vms_code code = attempt->why->code;
    return attempt->ending.status && !attempt->ending.why.code && code != VMS_ERR_GONE && code != VMS_ERR_UNSUPPORTED;
}

static bool run_on_process(struct attempt *attempt)
{
    struct vms_tools *tools = attempt->tools;
    if (tools->why_no_pause.code) {
        *attempt->why = tools->why_no_pause;
        return vms_context(attempt->why, "the process was not paused again");
    }
    if (!vms_tool_takes_corpse(attempt->command) || tools->corpse_failed)
        return run_as_owner_or_root(attempt, VMS_FROM_PROCESS);
    if (run_as_owner_or_root(attempt, VMS_FROM_CORPSE))
        return true;
    tools->corpse_failed = corpse_may_be_the_cause(attempt) && run_as_owner_or_root(attempt, VMS_FROM_PROCESS);
    return tools->corpse_failed;
}

static bool run_on_graph(struct attempt *attempt)
{
    attempt->command.route = VMS_FROM_GRAPH;
    return run_once(attempt, attempt->tools->graph == VMS_ROOT_HELPERS_GRAPH);
}

static void add_all_blocks(struct vms_tools *tools, struct vms_tool_report *leaks)
{
    struct vms_error ignored = {0};
    struct vms_tool_report *heap = vms_alloc(1, sizeof *heap);
    struct attempt attempt = {.tools = tools, .command = {.job = VMS_TOOL_BLOCKS}, .report = heap, .why = &ignored};
    if (run_on_graph(&attempt) && vms_apple_can_mark(heap->text, leaks->text)) {
        leaks->all_blocks = heap;
        return;
    }
    vms_tool_report_deinit(heap);
    free(heap);
}

/* A list of blocks that we cannot read would be no different from the process. */
static bool graph_may_be_the_cause(const struct attempt *attempt)
{
    enum vms_code code = attempt->why->code;
    return code != VMS_ERR_TIMED_OUT && code != VMS_ERR_UNSUPPORTED && code != VMS_ERR_DISK_FULL &&
           (code != VMS_ERR_INVALID || attempt->command.job != VMS_TOOL_BLOCKS);
}

static bool run_by_best_route(struct attempt *attempt)
{
    struct vms_tools *tools = attempt->tools;
    uint32_t job = attempt->command.job;
    if (tools->why_no_heap.code && job != VMS_TOOL_REGIONS) {
        *attempt->why = tools->why_no_heap;
        return false;
    }
    if (tools->graph == VMS_NO_GRAPH)
        return run_on_process(attempt);
    if (!run_on_graph(attempt))
        return tools->pid && graph_may_be_the_cause(attempt) && run_on_process(attempt);
    if (job == VMS_TOOL_LEAKS)
        add_all_blocks(tools, attempt->report);
    return true;
}

bool vms_tool_run(struct vms_tools *tools, struct vms_tool_command command, struct vms_tool_report *report,
                  struct vms_error *why)
{
    struct attempt attempt = {.tools = tools, .command = command, .report = report, .why = why};
    if (run_by_best_route(&attempt))
        return true;
    /* The list of blocks is what this macOS may lack, print differently, or take too long over. */
    bool is_slow = (why->code == VMS_ERR_TIMED_OUT || why->code == VMS_ERR_DISK_FULL) && tools->graph != VMS_NO_GRAPH;
    attempt.command.job = VMS_TOOL_CLASS_TOTALS;
    return command.job == VMS_TOOL_BLOCKS && (why->code == VMS_ERR_INVALID || is_slow) && run_by_best_route(&attempt);
}

void vms_tools_make_graph(struct vms_tools *tools)
{
    struct vms_error ignored = {0};
    VMS_SCOPED(vms_tool_report_deinit) struct vms_tool_report report = {0};
    run_on_process(
        &(struct attempt){.tools = tools, .command = {.job = VMS_TOOL_GRAPH}, .report = &report, .why = &ignored});
}

bool vms_tools_use_graph(struct vms_tools *tools, const char *absolute_path, struct vms_error *err)
{
    if (!vms_private_folder_create(&tools->graph_folder, err))
        return false;
    VMS_AUTO_FREE char *link = vms_graph_path(&tools->graph_folder);
    tools->graph = VMS_OWN_GRAPH;
    return symlink(absolute_path, link) == 0 || vms_fail_errno(err, "create", link);
}

void vms_tools_deinit(struct vms_tools *tools)
{
    if (tools->root_helper)
        vms_root_helper_remove_graph(tools->root_helper);
    vms_private_folder_remove(&tools->graph_folder);
    *tools = (struct vms_tools){0};
}

bool vms_tool_report_write(const struct vms_tool_report *report, struct vms_builder *builder, struct vms_error *err)
{
    return report->all_blocks ? vms_apple_write_marked(report->all_blocks->text, report->text, builder, err)
                              : vms_apple_write_part(report->text, builder, err);
}

static void close_report(struct vms_tool_report *report)
{
    vms_apple_text_destroy(report->text);
    vms_tool_streams_close(&report->streams);
}

void vms_tool_report_deinit(struct vms_tool_report *report)
{
    if (report->all_blocks)
        close_report(report->all_blocks);
    free(report->all_blocks);
    close_report(report);
    *report = (struct vms_tool_report){0};
}
