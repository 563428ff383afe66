#include "agent/doctor/examine.h"

#include <unistd.h>

#include "agent/doctor/evidence.h"
#include "agent/doctor/isolate.h"
#include "agent/platform/privileges.h"
#include "agent/sources/sources.h"
#include "common/base/text.h"

#define TIMEOUT (90 * VMS_SECOND)

struct trial {
    const struct vms_selftest_process *test_process;
    const struct vms_source *source;
    enum vms_checked_part checked;
};

/* The test process is our own unprotected child. So root has no reason to be refused, and nobody to be given nonsense.
 */
static struct vms_finding judge_refusal(const struct vms_error *why)
{
    bool inexcusable = why->code == VMS_ERR_INVALID || why->code == VMS_ERR_TIMED_OUT ||
                       (why->code == VMS_ERR_DENIED && vms_agent_user() == 0);
    if (!*why->message)
        return vms_finding(VMS_LIMITED, why->hint, "does not apply to the test program");
    return vms_finding_from(inexcusable ? VMS_BROKEN : VMS_LIMITED, why);
}

static struct vms_finding judge(const struct vms_evidence *evidence, enum vms_checked_part checked)
{
    switch (checked) {
    case VMS_CHECKED_REGIONS:
        return vms_judge_regions(evidence);
    case VMS_CHECKED_LEAKS:
        return vms_judge_leaks(evidence, false);
    case VMS_CHECKED_SAMPLES:
        return vms_judge_samples(evidence);
    default:
        return vms_judge_heap(evidence, checked == VMS_CHECKED_EXACT_HEAP);
    }
}

static struct vms_finding run_trial(const void *context, Vms__ProcessInfo *description)
{
    const struct trial *trial = context;
    enum vms_checked_part checked = trial->checked;
    struct vms_source_trial source = {.replaced = checked == VMS_CHECKED_REGIONS   ? vms_region_sources
                                                  : checked == VMS_CHECKED_SAMPLES ? vms_samplers
                                                                                   : vms_heap_sources,
                                      .source = trial->source};
    struct vms_sampling one_second = {.duration_ns = VMS_SECOND, .every_ns = 10 * VMS_MILLISECOND};
    struct vms_capture_options options = {.omit_heap = checked == VMS_CHECKED_REGIONS,
                                          .sampling = checked == VMS_CHECKED_SAMPLES ? &one_second : NULL,
                                          .trial = &source};
    struct vms_error err = {0};
    VMS_SCOPED(vms_evidence_deinit) struct vms_evidence evidence;
    bool taken =
        vms_doctor_take(description, options, vms_evidence_init(&evidence, &trial->test_process->expected), &err);
    if (taken && source.was_used)
        return judge(&evidence, checked);
    bool was_refused =
        taken || (!source.was_used && err.code != VMS_ERR_SNAPSHOT_FAILED && err.code == source.why.code);
    if (!was_refused)
        return vms_finding_from(VMS_BROKEN, &err);
    if (checked != VMS_CHECKED_EXACT_HEAP)
        return judge_refusal(&source.why);
    return *source.why.message
               ? vms_finding_from(VMS_BROKEN, &source.why)
               : vms_finding(VMS_BROKEN, VMS_HINT_OUR_FAULT, "the test program runs, but is not being recorded");
}

struct vms_finding vms_examine_source(const struct vms_selftest_process *test_process, const struct vms_source *source,
                                      enum vms_checked_part checked)
{
    return vms_isolate_capture(run_trial, &(struct trial){test_process, source, checked}, test_process->pid, TIMEOUT);
}

static struct vms_finding judge_listed(const Vms__Process *process, const struct vms_expected *expected, size_t count)
{
    if (!vms_text_equal(process->name, VMS_TEST_PROGRAM_NAME))
        return vms_finding(VMS_BROKEN, VMS_HINT_OUR_FAULT, VMS_TEST_PROGRAM_NAME " is listed as '%s'",
                           process->name ? process->name : "");
    /* Linux counts resident pages for each CPU, and adds them up late. */
    uint64_t written = expected->bytes + VMS_EXPECTED_WRITTEN_SIZE;
    if (process->footprint < written / 2 || process->footprint > written * 4)
        return vms_finding(VMS_BROKEN, VMS_HINT_OUR_FAULT, "a program that wrote %s has a footprint of %s",
                           vms_size_label(written).text, vms_size_label(process->footprint).text);
    return vms_finding(VMS_WORKS, "", "%s listed, the test program with its name and footprint",
                       vms_count_label(count).text);
}

static struct vms_finding list_test_process(const void *context)
{
    const struct vms_selftest_process *test_process = context;
    struct vms_error err = {0};
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    VMS_AUTO_VEC vms_processes processes = {0};
    if (!vms_platform_list_processes(&arena, &processes, &err))
        return vms_finding_from(VMS_BROKEN, &err);
    VMS_EACH(process, &processes) {
        if ((*process)->pid == (uint64_t)test_process->pid)
            return judge_listed(*process, &test_process->expected, processes.count);
    }
    return vms_finding(VMS_BROKEN, VMS_HINT_OUR_FAULT, "the test program is not listed");
}

struct vms_finding vms_examine_listing(const struct vms_selftest_process *test_process)
{
    return vms_isolate(list_test_process, test_process, TIMEOUT);
}

static struct vms_finding read_test_process(const void *context, Vms__ProcessInfo *description)
{
    const struct vms_selftest_process *test_process = context;
    struct vms_error why = {0};
    VMS_SCOPED(vms_target_release) struct vms_target *target = NULL;
    if (!vms_target_open(description->process, &target, &why))
        return vms_finding_from(VMS_BROKEN, &why);
    if (!vms_target_can_read(target, &why))
        return judge_refusal(&why);
    uint8_t edge[2]; /* the last byte that it wrote, and the next */
    size_t got =
        vms_target_read(target, test_process->expected.mapping + VMS_EXPECTED_WRITTEN_SIZE - 1, edge, sizeof edge);
    if (got != sizeof edge || edge[0] != VMS_EXPECTED_BYTE || edge[1] != 0)
        return vms_finding(VMS_BROKEN, VMS_HINT_OUR_FAULT, "what is read is not what the test program wrote");
    return vms_finding(VMS_WORKS, "", "what is read is what the test program wrote");
}

struct vms_finding vms_examine_contents(const struct vms_selftest_process *test_process)
{
    return vms_isolate_capture(read_test_process, test_process, test_process->pid, TIMEOUT);
}

static struct vms_finding sum_test_process_and_child(const void *context)
{
    const struct vms_selftest_process *test_process = context;
    const pid_t pids[] = {test_process->pid, (pid_t)test_process->expected.sharer};
    struct vms_error why = {0};
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    VMS_AUTO_VEC vms_processes group = {0};
    for (size_t i = 0; i < VMS_COUNT(pids); i++) {
        Vms__ProcessInfo *info;
        if (!vms_platform_describe(pids[i], false, &arena, &info, &why))
            return vms_finding_from(VMS_BROKEN, &why);
        vms_vec_push(&group, info->process);
    }
    if (!vms_platform_measure_sharing(&group, &why))
        return why.code == VMS_ERR_INVALID || (why.code == VMS_ERR_FAILED && geteuid() == 0)
                   ? vms_finding(VMS_BROKEN, VMS_HINT_OUR_FAULT, "%s", why.message)
                   : judge_refusal(&why);
    uint64_t shared = VMS_EXPECTED_SHARED_SIZE;
    uint64_t sum = vms_add(vms_platform_proportional_footprint(pids[0]), vms_platform_proportional_footprint(pids[1]));
    if (sum == VMS_UNKNOWN)
        return vms_finding(VMS_LIMITED, "read the footprint of several processes as an upper bound",
                           "the system gives no share of it for each process");
    if (sum < shared - shared / 4 || sum > shared + shared / 2)
        return vms_finding(VMS_BROKEN, VMS_HINT_OUR_FAULT, "two programs that share %s have a footprint of %s",
                           vms_size_label(shared).text, vms_size_label(sum).text);
    return vms_finding(VMS_WORKS, "", "%s that two programs share counts once in their footprint",
                       vms_size_label(shared).text);
}

struct vms_finding vms_examine_sharing(const struct vms_selftest_process *test_process)
{
    return vms_isolate(sum_test_process_and_child, test_process, TIMEOUT);
}
