#include <signal.h>
#include <sys/stat.h>

#include "agent/doctor/doctor.h"
#include "agent/doctor/isolate.h"
#include "agent/sources/recorder/source.h"
#include "agent/sources/sources.h"
#include "tests/support/agent.h"
#include "tests/support/suite.h"

#define TEST_PROGRAM (VMS_BUILD_DIR "/lib/vmsnap/" VMS_TEST_PROGRAM_NAME)
#define ANY_PORT "--listen=127.0.0.1:0"

static const char *line(const char *mark, const char *subject)
{
    return FORMAT("%-4s  %-22s  ", mark, subject);
}

static struct vms_selftest_process *start(const char *const *argv)
{
    struct vms_error err = {0};
    struct vms_selftest_process *test_process = NULL;
    ASSERT_OK(vms_selftest_process_start(argv, &test_process, &err));
    return test_process;
}

static void assert_broken(struct vms_finding finding, const char *text)
{
    ASSERT_CONTAINS(finding.text.message, text);
    ck_assert_int_eq(finding.verdict, VMS_BROKEN);
    ck_assert_str_ne(finding.text.hint, "");
}

static const char *check_setup(const char *state, const char *listen)
{
    struct vms_error err = {0};
    struct vms_address address = {0};
    ASSERT_OK(vms_address_parse(listen, &address, &err));
    struct vms_report report = {.out = fopen("report", "w")};
    vms_doctor_check_setup(&report, state, address);
    fclose(report.out);
    return vms_test_read_file("report", NULL);
}

static const char *check_regions(const struct vms_source *const *list, const struct vms_selftest_process *test_process,
                                 uint64_t reference)
{
    struct vms_report report = {.out = fopen("report", "w")};
    vms_doctor_check_source_list(&report, list, VMS_CHECKED_REGIONS, test_process, NULL, reference);
    fclose(report.out);
    return vms_test_read_file("report", NULL);
}

START_TEST(a_healthy_machine_passes_with_a_line_for_every_source)
{
    struct vms_test_result result = RUN(VMAGENT, "doctor", ANY_PORT, "--save", "saved");
    ASSERT_LACKS(result.out, "FAIL");
    ck_assert_int_eq(result.status, 0);
    for (const struct vms_source *const *source = vms_region_sources; *source; source++)
        ASSERT_CONTAINS(result.out, FORMAT("regions: %s ", (*source)->name));
    for (const struct vms_source *const *source = vms_heap_sources; *source; source++)
        ASSERT_CONTAINS(result.out, FORMAT("heap: %s ", (*source)->name));
    ASSERT_CONTAINS(result.out, FORMAT("%sall 10,000 known blocks, with exact sizes", line("ok", "heap: recorder")));
    ASSERT_CONTAINS(result.out, FORMAT("%sthe planted leak with its stack", line("ok", "leaks")));
    ASSERT_CONTAINS(result.out, FORMAT("%s32.0 MiB that two programs share", line("ok", "shared memory")));
    ASSERT_CONTAINS(result.out, line("note", "clients"));
    ASSERT_CONTAINS(result.out, "hint: run `vmagent allow");

    const char *saved = vms_test_read_file("saved/results.txt", NULL);
    ASSERT_CONTAINS(FORMAT("%sAll that should work here does.\n", saved), result.out);
    const char *check = VMS_SOURCE_DIR "/tests/check-doctor.sh";
    RUN_OK(check, "saved", "leaks", "heap: recorder");
    ck_assert_int_eq(RUN(check, "saved", "leaks", "clients").status, 1);
    ASSERT_CONTAINS(RUN_FAILS(2, VMAGENT, "doctor", "--save", "saved"), "saved is not an empty folder");
    ck_assert_str_eq(vms_test_read_file("saved/results.txt", NULL), saved);
}
END_TEST

START_TEST(a_copy_without_its_library_folder_fails)
{
    RUN_OK("mkdir", "bin");
    RUN_OK("cp", VMAGENT, "bin");
    struct vms_test_result result = RUN("bin/vmagent", "doctor", ANY_PORT);
    ck_assert_int_eq(result.status, 1);
    ASSERT_CONTAINS(result.out, line("FAIL", "test program"));
    ASSERT_CONTAINS(result.out, line("ok", "store"));
    ASSERT_CONTAINS(result.err, "1 of ");
    ASSERT_CONTAINS(RUN_FAILS(2, VMAGENT, "doctor", "--listen", "127.0.0.1:99999"), "99999");
}
END_TEST

/* Changing the expected figures is the same as a source that is wrong. */
START_TEST(a_heap_that_differs_from_the_expected_figures_is_caught)
{
    VMS_SCOPED(vms_selftest_process_release)
    struct vms_selftest_process *test_process = start(ARGV(VMAGENT, "run", TEST_PROGRAM));
    struct vms_expected *expected = &test_process->expected;
#define EXAMINE() vms_examine_source(test_process, &vms_recorder_source, VMS_CHECKED_EXACT_HEAP)
    uint64_t lost = ~expected->lost_inverted;
    expected->lost_inverted = ~expected->blocks[0].address;
    assert_broken(vms_examine_leaks(test_process), "misses the block that the test program lost");
    expected->lost_inverted = ~lost;
    expected->bytes *= 2;
    assert_broken(EXAMINE(), "for a heap of");
    expected->blocks[7].size--;
    assert_broken(EXAMINE(), "wrong size for 1 known");
    expected->blocks[8].address++;
    assert_broken(EXAMINE(), "finds 9,999 of 10,000");
}
END_TEST

START_TEST(the_child_that_shares_memory_ends_with_its_parent)
{
    struct vms_selftest_process *test_process = start(ARGV(TEST_PROGRAM, VMS_EXPECTED_SHARE));
    pid_t child = (pid_t)test_process->expected.sharer;
    ck_assert_int_eq(kill(child, 0), 0);
    vms_selftest_process_destroy(test_process);
    ck_assert_int_eq(kill(child, 0), -1);
}
END_TEST

/* Where nothing is protected, this still tests the check itself. */
START_TEST(a_program_of_the_system_has_regions_and_a_heap)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_selftest_process_release) struct vms_selftest_process *test_process = NULL;
    ASSERT_OK(vms_selftest_process_start_echo("/bin/cat", &test_process, &err));
    struct vms_finding finding = vms_examine_protected(test_process);
    SKIP_UNLESS(finding.verdict != VMS_LIMITED, "this user may not read it");
    ASSERT_CONTAINS(finding.text.message, ", and a heap of ");
    ck_assert_int_eq(finding.verdict, VMS_WORKS);
}
END_TEST

START_TEST(regions_that_differ_from_the_expected_figures_or_each_other_are_caught)
{
    VMS_SCOPED(vms_selftest_process_release) struct vms_selftest_process *test_process = start(ARGV(TEST_PROGRAM));
    ASSERT_CONTAINS(check_regions(vms_region_sources, test_process, VMS_EXPECTED_WRITTEN_SIZE / 2),
                    FORMAT("%sfor the bytes in memory", line("FAIL", "regions")));
    test_process->expected.mapping += VMS_EXPECTED_WRITTEN_SIZE;
    ASSERT_CONTAINS(check_regions(vms_region_sources, test_process, VMS_UNKNOWN), "for a mapping of 16");
    test_process->expected.code = 1;
    ASSERT_CONTAINS(check_regions(vms_region_sources, test_process, VMS_UNKNOWN), "the program's code");
    test_process->expected.bytes *= 100;
    assert_broken(vms_examine_listing(test_process), "has a footprint of");
}
END_TEST

static enum vms_outcome crash(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    (void)capture, (void)handles, (void)why;
    _exit(3);
}

static enum vms_outcome decline(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    (void)capture, (void)handles;
    vms_fail(why, VMS_ERR_NOT_FOUND, "install the tool", "no \033[2Jtool");
    return VMS_UNAVAILABLE;
}

static struct vms_finding hang(const void *context)
{
    (void)context;
    pause();
    return vms_finding(VMS_WORKS, "", "woke up");
}

START_TEST(a_source_that_crashes_hangs_or_declines_costs_only_its_line)
{
    VMS_SCOPED(vms_selftest_process_release) struct vms_selftest_process *test_process = start(ARGV(TEST_PROGRAM));
    const struct vms_source crashing = {.name = "one", .capture = crash};
    const struct vms_source declining = {.name = "two", .capture = decline};
    const char *report =
        check_regions((const struct vms_source *[]){&crashing, &declining, NULL}, test_process, VMS_UNKNOWN);
    ASSERT_CONTAINS(report, line("FAIL", "regions: one"));
    ASSERT_CONTAINS(report, "status 3");
    ASSERT_CONTAINS(report, FORMAT("%sno \\x1b[2Jtool", line("note", "regions: two")));
    ASSERT_CONTAINS(report, "hint: install the tool");
    ASSERT_CONTAINS(report, FORMAT("%sno source gives them", line("FAIL", "regions")));
    assert_broken(vms_isolate(hang, NULL, VMS_MILLISECOND), "gave no answer");
}
END_TEST

START_TEST(the_daemon_on_the_port_is_known_by_its_key)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    const char *report = check_setup(agent.state, agent.address);
    ASSERT_CONTAINS(report, FORMAT("%sthe daemon is listening", line("ok", "port")));
    ASSERT_CONTAINS(report, FORMAT("%s1 allowed", line("ok", "clients")));
    ASSERT_CONTAINS(check_setup("other", agent.address),
                    FORMAT("%sa daemon with another key, %s", line("note", "port"), agent.fingerprint));
}
END_TEST

START_TEST(an_open_key_an_open_list_and_an_unusable_store_fail)
{
    RUN_OK(VMAGENT, "key", "--state", "state");
    ck_assert_int_eq(chmod("state/agent.key", 0644), 0);
    vms_test_write_file("state/allowed-clients", "", 0);
    ck_assert_int_eq(chmod("state/allowed-clients", 0666), 0);
    vms_test_write_file("state/store", "", 0);
    const char *report = check_setup("state", "127.0.0.1:0");
    ASSERT_CONTAINS(report, line("FAIL", "key"));
    ASSERT_CONTAINS(report, line("FAIL", "clients"));
    ASSERT_CONTAINS(report, line("FAIL", "store"));
}
END_TEST

VMS_SUITE(the_child_that_shares_memory_ends_with_its_parent, a_healthy_machine_passes_with_a_line_for_every_source,
          a_copy_without_its_library_folder_fails, a_heap_that_differs_from_the_expected_figures_is_caught,
          a_program_of_the_system_has_regions_and_a_heap,
          regions_that_differ_from_the_expected_figures_or_each_other_are_caught,
          a_source_that_crashes_hangs_or_declines_costs_only_its_line, the_daemon_on_the_port_is_known_by_its_key,
          an_open_key_an_open_list_and_an_unusable_store_fail)
