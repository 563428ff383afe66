#include "agent/doctor/examine.h"

#include <unistd.h>

#include "agent/capture/state.h"
#include "agent/doctor/evidence.h"
#include "agent/doctor/isolate.h"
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
                       (why->code == VMS_ERR_DENIED && geteuid() == 0);
    if (!*why->message)
        return vms_finding(VMS_LIMITED, why->hint, "does not apply to the test program");
    return vms_finding_from(inexcusable ? VMS_BROKEN : VMS_LIMITED, why);
}

static bool open_test_process(const struct vms_selftest_process *test_process, struct vms_arena *arena,
                              Vms__Process **process, struct vms_target **target, struct vms_error *err)
{
    Vms__ProcessInfo *info;
    if (!vms_platform_describe(test_process->pid, false, arena, &info, err))
        return false;
    *process = info->process;
    return vms_target_open(*process, target, err);
}

static enum vms_outcome try_source(const struct vms_source *source, struct vms_capture *capture, struct vms_error *why)
{
    void *handles = NULL;
    if (source->open && !source->open(capture, &handles, why))
        return VMS_UNAVAILABLE;
    enum vms_outcome outcome = source->capture(capture, handles, why);
    if (source->close)
        source->close(handles);
    return outcome;
}

/* A heap source may count on what a whole capture does before it. */
static void prepare_for_heap(struct vms_capture *capture)
{
    struct vms_error ignored = {0};
    for (const struct vms_source *const *source = vms_region_sources; *source; source++)
        if (try_source(*source, capture, &ignored) != VMS_UNAVAILABLE)
            break;
    vms_capture_loaded_images(capture);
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

static struct vms_finding run_trial(const void *context)
{
    const struct trial *trial = context;
    struct vms_error why = {0};
    VMS_SCOPED(vms_target_release) struct vms_target *target = NULL;
    VMS_SCOPED(vms_capture_state_deinit) struct vms_capture_state state = {0};
    Vms__Process *process;
    if (!open_test_process(trial->test_process, &state.arena, &process, &target, &why))
        return vms_finding_from(VMS_BROKEN, &why);
    VMS_SET(process, recorded, trial->checked == VMS_CHECKED_EXACT_HEAP);

    VMS_SCOPED(vms_evidence_deinit) struct vms_evidence evidence;
    struct vms_sink *sink = vms_evidence_init(&evidence, &trial->test_process->expected);
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(sink);
    vms_builder_header(builder, &(Vms__Header)VMS__HEADER__INIT);
    vms_builder_process(builder, process);
    struct vms_capture capture = {.target = target, .process = process, .builder = builder, .state = &state};
    struct vms_sampling one_second = {.duration_ns = VMS_SECOND, .every_ns = 10 * VMS_MILLISECOND};
    if (trial->checked == VMS_CHECKED_SAMPLES)
        capture.sampling = &one_second;
    else if (trial->checked != VMS_CHECKED_REGIONS)
        prepare_for_heap(&capture);

    enum vms_outcome outcome = try_source(trial->source, &capture, &why);
    if (outcome == VMS_UNAVAILABLE && trial->checked == VMS_CHECKED_EXACT_HEAP && !*why.message)
        return vms_finding(VMS_BROKEN, VMS_HINT_OUR_FAULT, "the test program runs, but is not being recorded");
    if (outcome == VMS_UNAVAILABLE && trial->checked != VMS_CHECKED_EXACT_HEAP)
        return judge_refusal(&why);
    if (outcome != VMS_CAPTURED || !vms_builder_end(builder, &why))
        return vms_finding_from(VMS_BROKEN, &why);
    return judge(&evidence, trial->checked);
}

struct vms_finding vms_examine_source(const struct vms_selftest_process *test_process, const struct vms_source *source,
                                      enum vms_checked_part checked)
{
    return vms_isolate(run_trial, &(struct trial){test_process, source, checked}, TIMEOUT);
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

static struct vms_finding read_test_process(const void *context)
{
    const struct vms_selftest_process *test_process = context;
    struct vms_error why = {0};
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    VMS_SCOPED(vms_target_release) struct vms_target *target = NULL;
    Vms__Process *process;
    if (!open_test_process(test_process, &arena, &process, &target, &why))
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
    return vms_isolate(read_test_process, test_process, TIMEOUT);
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
