/* The doctor's checks of macOS's source lists, on a process of the fake Mac that holds what its test program does. */
#include "tests/fakes/linux/harness.h"

#include <grp.h>
#include <inttypes.h>

#include "agent/capture/state.h"
#include "agent/doctor/doctor.h"
#include "agent/sources/sources.h"

static struct vms_selftest_process test_process;

static void become_ordinary_user(void)
{
    ck_assert(geteuid() != 0 || (setgroups(1, &(gid_t){20}) == 0 && setgid(20) == 0 && setuid(FAKE_USER) == 0));
}

static void admit(void)
{
    boot(FAKE_TEST_PROCESS);
    test_process.pid = FAKE_NOTES;
    test_process.expected.code = FAKE_PROGRAM + FAKE_MAIN;
    test_process.expected.stack = FAKE_STACK + 0x8000;
    test_process.expected.mapping = FAKE_TEST_PROCESS_MAPPING;
    test_process.expected.bytes = (uint64_t)VMS_EXPECTED_BLOCKS * 40;
    for (size_t i = 0; i < VMS_EXPECTED_BLOCKS; i++)
        test_process.expected.blocks[i] = (struct vms_known_block){FAKE_BLOCK(i), 40};
    for (size_t i = 0; i < VMS_EXPECTED_FREED_BLOCKS; i++)
        test_process.expected.freed[i] = FAKE_BLOCK(VMS_EXPECTED_BLOCKS + i);
}

static void install_vmmap(const char *written)
{
    const char *report = fixture("vmmap");
    const char *rows = FORMAT("__TEXT       100004000-100010000 [ 48K 16K 0K 0K] r-x/r-x SM=COW\n"
                              "VM_ALLOCATE  110000000-111000000 [ 16.0M %s %s 0K] rw-/rwx SM=PRV\n"
                              "Stack        16f000000-16f010000 [ 64K 64K 64K 0K] rw-/rwx SM=PRV\nSubmap ",
                              written, written);
    install_tool("vmmap", replay(vms_test_replace(report, "Submap ", rows), FAKE_NOTES));
}

static void install_heap(void)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer report = {0};
    vms_buffer_printf(&report, "%s", vms_test_before(fixture("heap-addresses"), "All zones: 6 nodes malloced"));
    vms_buffer_printf(&report,
                      "All zones: %d nodes (%d bytes)\n\nActive blocks in all zones that match pattern '.*':\n",
                      VMS_EXPECTED_BLOCKS, VMS_EXPECTED_BLOCKS * 48);
    for (size_t i = 0; i < VMS_EXPECTED_BLOCKS; i++)
        vms_buffer_printf(&report, "%#" PRIx64 ": non-object (48 bytes)\n", FAKE_BLOCK(i));
    install_tool("heap", replay(vms_buffer_text(&report), FAKE_NOTES));
}

/* With single spaces between its columns. */
static const char *squeeze(const char *text)
{
    char *squeezed = vms_arena_alloc(&vms_test_arena, strlen(text) + 1, 1), *end = squeezed;
    for (const char *at = text; *at; at++)
        if (*at != ' ' || at[1] != ' ')
            *end++ = *at;
    return squeezed;
}

static const char *examine(void)
{
    VMS_AUTO_FREE char *text = NULL;
    size_t size = 0;
    struct vms_report report = {.out = open_memstream(&text, &size)};
    vms_report_add(&report, "processes", vms_examine_listing(&test_process));
    vms_report_add(&report, "contents", vms_examine_contents(&test_process));
    vms_doctor_check_source_list(&report, vms_region_sources, VMS_CHECKED_REGIONS, &test_process, NULL, VMS_UNKNOWN);
    vms_doctor_check_source_list(&report, vms_heap_sources, VMS_CHECKED_HEAP, &test_process, NULL, VMS_UNKNOWN);
    fclose(report.out);
    assert_clean();
    return squeeze(text);
}

START_TEST(for_root_every_source_works_and_they_agree)
{
    admit();
    install_vmmap("4096K");
    install_heap();
    const char *report = examine();
    ASSERT_LACKS(report, "FAIL");
    static const char *const lines[] = {"ok processes",
                                        "ok contents",
                                        "ok regions 3 sources agree",
                                        "ok heap: malloc zones all 10,000",
                                        "ok heap: heap all 10,000",
                                        "ok heap 2 sources agree",
                                        "note heap: malloc_history"};
    for (size_t i = 0; i < VMS_COUNT(lines); i++)
        ASSERT_CONTAINS(report, lines[i]);
}
END_TEST

START_TEST(an_ordinary_user_without_the_tools_gets_hints_and_no_failure)
{
    admit();
    fake->agent_user = FAKE_USER;
    become_ordinary_user();
    const char *report = examine();
    ASSERT_LACKS(report, "FAIL");
    ASSERT_CONTAINS(report, "ok regions: libproc");
    ASSERT_CONTAINS(report, "hint: run the agent as root");
    ASSERT_CONTAINS(report, "part of macOS");
}
END_TEST

START_TEST(a_tool_that_is_misread_fails_its_own_line)
{
    admit();
    install_vmmap("1024K");
    install_tool("heap", "echo 'a layout of a later macOS'");
    const char *report = examine();
    ASSERT_CONTAINS(report, "FAIL regions: vmmap has 1.0 MiB");
    ASSERT_CONTAINS(report, "FAIL heap: heap");
    ASSERT_CONTAINS(report, "ok regions 2 sources agree");
}
END_TEST

START_TEST(the_tools_are_judged_and_their_raw_output_is_saved)
{
    struct vms_error err = {0};
    admit();
    install_tools();
    struct vms_report report = {.out = fopen("report", "w")};
    ASSERT_OK(vms_doctor_save_to(&report, "saved", &err));
    test_process.expected.lost_inverted = ~UINT64_C(0x600000001000);
    vms_doctor_check_tools(&report, &test_process);
    test_process.expected.lost_inverted = ~UINT64_C(0x600000002000);
    vms_doctor_check_tools(&report, &test_process);
    vms_report_add(&report, "protected", vms_examine_protected(&(struct vms_selftest_process){.pid = FAKE_SAFARI}));
    ASSERT_OK(vms_doctor_finish_saving(&report, "saved", &err));
    fclose(report.out);
    assert_clean();

    const char *results = squeeze(vms_test_read_file("saved/results.txt", NULL));
    ASSERT_CONTAINS(results, "ok leaks: leaks the planted leak");
    ASSERT_CONTAINS(results, "FAIL leaks: leaks misses the block");
    ASSERT_CONTAINS(results, "ok samples: sample");
    ASSERT_CONTAINS(results, "ok protected regions from vmmap, and a heap of");
    const char *raw = RUN_OK("sh", "-c", "cat saved/*.stdout");
    static const char *const tools[] = {"leaks", "sample", "vmmap", "heap"};
    for (size_t i = 0; i < VMS_COUNT(tools); i++)
        ASSERT_CONTAINS(raw, FORMAT("/usr/bin/%s", tools[i]));
}
END_TEST

/* The kernel charges these two with 30 and 50 MiB. */
static const char *footprint_json(int total_mib)
{
    const char *report = FORMAT("{'bytes per unit': 1, 'errors': [], 'total footprint': %d, 'processes': "
                                "[{'pid': %d, 'footprint': %d}, {'pid': %d, 'footprint': %d}]}",
                                total_mib << 20, FAKE_NETWORK, 30 << 20, FAKE_OTHER_TAB, 50 << 20);
    return vms_test_replace(report, "'", "\"");
}

static const char *examine_sharing(void)
{
    test_process.pid = FAKE_NETWORK;
    test_process.expected.sharer = FAKE_OTHER_TAB;
    VMS_AUTO_FREE char *text = NULL;
    size_t size = 0;
    struct vms_report report = {.out = open_memstream(&text, &size)};
    vms_report_add(&report, "sharing", vms_examine_sharing(&test_process));
    fclose(report.out);
    assert_clean();
    return squeeze(text);
}

static const char *examine_sharing_with(const char *json)
{
    install_tool("footprint", FORMAT("echo 'Summary Footprint'; echo '%s' >$4", json));
    return examine_sharing();
}

START_TEST(footprint_is_judged_and_its_json_is_saved)
{
    struct vms_error err = {0};
    boot(0);
    struct vms_report saving = {0};
    ASSERT_OK(vms_doctor_save_to(&saving, "saved", &err));
    ASSERT_CONTAINS(examine_sharing_with(footprint_json(34)), "ok sharing 32.0 MiB that two programs share");
    ASSERT_CONTAINS(examine_sharing_with("a later layout"), "FAIL sharing footprint wrote no JSON");
    ASSERT_CONTAINS(examine_sharing_with(footprint_json(80)),
                    "FAIL sharing two programs that share 32.0 MiB have a footprint of 80.0 MiB");
    ASSERT_CONTAINS(examine_sharing_with(vms_test_replace(footprint_json(34), "[]", "[\"Unable to analyze\"]")),
                    "FAIL sharing footprint could not examine every process: Unable to analyze");
    ASSERT_OK(vms_doctor_finish_saving(&saving, "saved", &err));
    ck_assert_str_eq(vms_test_read_file("saved/01-footprint.json", NULL), FORMAT("%s\n", footprint_json(34)));
    ck_assert_str_eq(vms_test_read_file("saved/01-footprint.stdout", NULL), "Summary Footprint\n");
    ck_assert_str_eq(vms_test_read_file("saved/02-footprint.json", NULL), "a later layout\n");
}
END_TEST

START_TEST(footprint_may_refuse_an_ordinary_user_but_not_root)
{
    boot(0);
    install_tool("footprint", "echo 'Must run as root.' >&2; exit 1");
    ASSERT_CONTAINS(examine_sharing(), "FAIL sharing footprint ended with status 1: Must run as root.");
    fake->agent_user = FAKE_USER;
    become_ordinary_user();
    const char *report = examine_sharing();
    ASSERT_CONTAINS(report, "note sharing footprint ended with status 1");
    ASSERT_CONTAINS(report, "hint: run the agent as root");
}
END_TEST

VMS_SUITE(footprint_is_judged_and_its_json_is_saved, footprint_may_refuse_an_ordinary_user_but_not_root,
          the_tools_are_judged_and_their_raw_output_is_saved, for_root_every_source_works_and_they_agree,
          an_ordinary_user_without_the_tools_gets_hints_and_no_failure, a_tool_that_is_misread_fails_its_own_line)
