#include "agent/doctor/doctor.h"

#include "agent/recorder/inject/launch.h"
#include "agent/sources/recorder/source.h"
#include "agent/sources/sources.h"
#include "common/base/os.h"
#include "common/base/spawn.h"

#define TEST_PROGRAM_PATH "../lib/vmsnap/" VMS_TEST_PROGRAM_NAME

struct figures {
    size_t count;
    struct figure {
        uint64_t value;
        const char *source;
    } lowest, highest;
};

static void add_figure(struct figures *figures, uint64_t value, const char *source)
{
    if (value == VMS_UNKNOWN)
        return;
    if (!figures->count || value < figures->lowest.value)
        figures->lowest = (struct figure){value, source};
    if (!figures->count || value > figures->highest.value)
        figures->highest = (struct figure){value, source};
    figures->count++;
}

/* They differ a little: tools round, and the system allocates before the recorder starts. */
static struct vms_finding compare(const struct figures *figures, enum vms_checked_part checked)
{
    struct figure low = figures->lowest, high = figures->highest;
    const char *what = checked == VMS_CHECKED_REGIONS ? "the bytes in memory of a mapping" : "the number of blocks";
    if (high.value - low.value <= low.value / 4)
        return vms_finding(VMS_WORKS, "", "%zu sources agree on %s", figures->count, what);
    return vms_finding(VMS_BROKEN, VMS_HINT_OUR_FAULT, "for %s, %s gives %s and %s gives %s", what, low.source,
                       vms_count_label(low.value).text, high.source, vms_count_label(high.value).text);
}

static void report_source(struct vms_report *report, const char *part, const struct vms_source *source,
                          struct vms_finding finding)
{
    VMS_AUTO_FREE char *subject = vms_format("%s: %s", part, source->name);
    vms_report_add(report, subject, finding);
}

void vms_doctor_check_source_list(struct vms_report *report, const struct vms_source *const *list,
                                  enum vms_checked_part checked, const struct vms_selftest_process *plain,
                                  const struct vms_selftest_process *logging, uint64_t reference)
{
    const char *part = checked == VMS_CHECKED_REGIONS ? "regions" : "heap";
    struct figures figures = {0};
    bool any_works = false;
    add_figure(&figures, reference, vms_recorder_source.name);
    for (; *list; list++) {
        if (*list == &vms_recorder_source) /* it needs a recorded process, and has given the reference */
            continue;
        struct vms_finding finding = vms_examine_source(plain, *list, checked);
        if (finding.verdict == VMS_LIMITED && logging)
            finding = vms_examine_source(logging, *list, checked);
        report_source(report, part, *list, finding);
        add_figure(&figures, finding.figure, (*list)->name);
        any_works |= finding.verdict == VMS_WORKS;
    }
    if (figures.count > 1)
        vms_report_add(report, part, compare(&figures, checked));
    if (!any_works && checked == VMS_CHECKED_REGIONS)
        vms_report_add(report, part, vms_finding(VMS_BROKEN, "follow a hint above", "no source gives them"));
}

void vms_doctor_check_tools(struct vms_report *report, const struct vms_selftest_process *test_process)
{
    for (const struct vms_source *const *tool = vms_leak_tools; *tool; tool++)
        report_source(report, "leaks", *tool, vms_examine_source(test_process, *tool, VMS_CHECKED_LEAKS));
    for (const struct vms_source *const *tool = vms_samplers; *tool; tool++)
        if (*tool != &vms_sampler_source)
            report_source(report, "samples", *tool, vms_examine_source(test_process, *tool, VMS_CHECKED_SAMPLES));
}

/* NULL, and reported, if it does not start. */
static struct vms_selftest_process *start_test_process(struct vms_report *report, const char *subject,
                                                       const char *const *argv)
{
    struct vms_selftest_process *test_process = NULL;
    struct vms_error err = {0};
    if (!vms_selftest_process_start(argv, &test_process, &err))
        vms_report_add(report, subject, vms_finding_from(VMS_BROKEN, &err));
    return test_process;
}

/* Returns the number of blocks that it found. */
static uint64_t check_recorder(struct vms_report *report, const char *agent, const char *program)
{
    struct vms_error err = {0};
    if (!vms_launch_check_build(&err)) {
        vms_report_add(report, "vmagent run", vms_finding_from(VMS_LIMITED, &err));
        return VMS_UNKNOWN;
    }
    VMS_SCOPED(vms_selftest_process_release)
    struct vms_selftest_process *test_process =
        start_test_process(report, "vmagent run", (const char *const[]){agent, "run", program, NULL});
    if (!test_process)
        return VMS_UNKNOWN;
    struct vms_finding finding = vms_examine_source(test_process, &vms_recorder_source, VMS_CHECKED_EXACT_HEAP);
    report_source(report, "heap", &vms_recorder_source, finding);
    vms_report_add(report, "leaks", vms_examine_leaks(test_process));
    return finding.figure;
}

static void check_sharing(struct vms_report *report, const char *program)
{
    VMS_SCOPED(vms_selftest_process_release)
    struct vms_selftest_process *test_process =
        start_test_process(report, "shared memory", (const char *const[]){program, VMS_EXPECTED_SHARE, NULL});
    if (test_process)
        vms_report_add(report, "shared memory", vms_examine_sharing(test_process));
}

static void check_protected_program(struct vms_report *report)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_selftest_process_release) struct vms_selftest_process *test_process = NULL;
    vms_report_add(report, "protected program",
                   vms_selftest_process_start_echo(vms_doctor_protected_program, &test_process, &err)
                       ? vms_examine_protected(test_process)
                       : vms_finding_from(VMS_BROKEN, &err));
}

void vms_doctor_check_sources(struct vms_report *report)
{
    VMS_AUTO_FREE char *agent = vms_os_executable_path();
    VMS_AUTO_FREE char *program = vms_installed_path(TEST_PROGRAM_PATH);
    if (!agent || !program) {
        vms_report_add(report, "test program",
                       vms_finding(VMS_BROKEN, "install lib/vmsnap together with bin/vmagent, as `make install` does",
                                   "there is no " TEST_PROGRAM_PATH " beside vmagent"));
        return;
    }
    VMS_SCOPED(vms_selftest_process_release)
    struct vms_selftest_process *plain =
        start_test_process(report, "test program", (const char *const[]){program, NULL});
    if (!plain)
        return;
    vms_report_add(report, "processes", vms_examine_listing(plain));
    vms_report_add(report, "contents", vms_examine_contents(plain));
    vms_doctor_check_source_list(report, vms_region_sources, VMS_CHECKED_REGIONS, plain, NULL, VMS_UNKNOWN);
    check_sharing(report, program);

    uint64_t recorded_blocks = check_recorder(report, agent, program);
    const char *const with_logging[] = {"/usr/bin/env", vms_doctor_stack_logging, program, NULL};
    VMS_SCOPED(vms_selftest_process_release)
    struct vms_selftest_process *logging =
        vms_doctor_stack_logging ? start_test_process(report, "stack logging", with_logging) : NULL;
    vms_doctor_check_source_list(report, vms_heap_sources, VMS_CHECKED_HEAP, plain, logging, recorded_blocks);
    vms_doctor_check_tools(report, plain);
    if (vms_doctor_protected_program)
        check_protected_program(report);
}
