/* Whole captures of protected processes, through scripts that stand in for Apple's tools. */
#include "tests/fakes/linux/harness.h"

#include "agent/platform/tool_log.h"
#include "agent/sources/darwin/tool_sources.h"
#include "common/base/file.h"
#include "tests/support/samples.h"

START_TEST(safari_gives_named_regions_and_blocks_with_classes)
{
    boot(0);
    install_tools();
    struct vms_test_kept *kept = take_with(FAKE_SAFARI, (struct vms_capture_options){.with_contents = true});
    ck_assert_uint_eq(KEPT(kept, PROCESS, 0)->process->footprint, 100 << 20);
    ck_assert_str_eq(region_source(kept), "vmmap");
    ASSERT_CONTAINS(region_at(kept, 0x180010000), "__DATA 180010000 57 ");
    ck_assert_str_eq(heap_source(kept), "heap");
    ck_assert_str_eq(class_at(kept, 0x600000000060), "CFString (Storage)");
    ASSERT_CONTAINS(missing(kept, "contents"), "Apple's");
    ASSERT_CONTAINS(missing(kept, "stacks"), "System Integrity Protection");
}
END_TEST

SAMPLE_TEST(a_whole_vmmap_report_goes_through)
{
    const char *path = SAMPLE(OWN_OR_REAL("vmmap/arm64-full.txt", "vmmap/14.0-arm64-full.txt"));
    boot(0);
    const char *text = vms_test_read_file(path, NULL);
    const char *pid = vms_test_before(strchr(strstr(text, "Process:"), '[') + 1, "]");
    install_tool("vmmap", replay(vms_test_replace(text, pid, "4242"), FAKE_SAFARI));
    struct vms_test_kept *kept = take(FAKE_SAFARI);
    ck_assert_str_eq(region_source(kept), "vmmap");
    ck_assert_ptr_nonnull(KEPT(kept, REGION, OWN_OR_REAL(4, 200)));
}

START_TEST(a_heap_that_cannot_list_blocks_still_gives_totals_per_class)
{
    boot(0);
    const char *const failures[] = {
        "echo 'heap: unrecognized option' >&2; exit 255",
        replay(vms_test_replace(fixture("heap-addresses"), " (1024 bytes)", " <1KB>"), FAKE_SAFARI),
        replay(vms_test_before(fixture("heap-addresses"), "0x600000001400"), FAKE_SAFARI),
        replay(fixture("heap"), FAKE_SAFARI),
    };
    for (size_t i = 0; i < VMS_COUNT(failures); i++) {
        install_tool("heap", FORMAT("if [ $1 = --addresses=all ]; then\n%s\nelse\n%s\nfi", failures[i],
                                    replay(fixture("heap"), FAKE_SAFARI)));
        struct vms_test_kept *kept = take(FAKE_SAFARI);
        ck_assert_uint_eq(KEPT(kept, HEAP, 0)->heap->bytes, 2192);
        ck_assert_ptr_nonnull(KEPT(kept, BLOCK_CLASS, 0));
        ck_assert_ptr_null(KEPT(kept, BLOCKS, 0));
        ASSERT_CONTAINS(missing(kept, "blocks"), "0 of 6");
    }
}
END_TEST

START_TEST(without_the_tools_libproc_gives_tagged_regions)
{
    boot(0);
    const int pids[] = {FAKE_SAFARI, FAKE_GAME};
    fake->agent_user = FAKE_USER; /* who gets no port even for the second */
    for (size_t i = 0; i < VMS_COUNT(pids); i++) {
        struct vms_test_kept *kept = take(pids[i]);
        ck_assert_str_eq(region_source(kept), "libproc");
        ck_assert_str_eq(region_at(kept, FAKE_TINY), "MALLOC_TINY 101000000 1048576 65536/32768/16384 rw- PRV -");
        ck_assert_str_eq(region_at(kept, FAKE_RAW), "VM_ALLOCATE 104000000 65536 0/0/16384 rw- PRV -");
        ASSERT_CONTAINS(region_at(kept, FAKE_FONT), "65536 16384/0/0 r-- COW /Library/Fonts/Plain.ttf");
        ASSERT_CONTAINS(region_at(kept, FAKE_LIBSYSTEM), "Submap 180000000 268435456 ?/0/0 r-- ? ");
        ck_assert_str_eq(heap_source(kept), "none");
        ASSERT_CONTAINS(missing(kept, "region names"), "part of macOS");
        ASSERT_CONTAINS(missing(kept, "heap"), "cannot start");
    }
}
END_TEST

START_TEST(a_tool_that_fails_in_any_way_is_passed_over_with_the_reason)
{
    boot(0);
    const char *report = fixture("vmmap");
    const char *const cases[][2] = {
        {"echo 'vmmap[7]: vmmap cannot examine process 5 (Safari) for unknown reasons' >&2; exit 255",
         "cannot examine"},
        {"echo 'xcrun: error: invalid active developer path' >&2; exit 1", "status 1"},
        {"", "no report"},
        {FORMAT("%skill -KILL $$", replay(report, FAKE_SAFARI)), "died of signal 9"},
        {replay(vms_test_before(report, "MALLOC_NANO"), FAKE_SAFARI), "cut off"},
        {replay(report, FAKE_CHAT), "another process"},
        {replay(fixture("heap"), FAKE_SAFARI), "not of vmmap"},
    };
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        install_tool("vmmap", cases[i][0]);
        struct vms_test_kept *kept = take(FAKE_SAFARI);
        ck_assert_str_eq(region_source(kept), "libproc");
        ASSERT_CONTAINS(missing(kept, "region names"), cases[i][1]);
    }
}
END_TEST

START_TEST(a_tool_that_hangs_is_killed_at_its_deadline)
{
    boot(0);
    install_tools();
    install_tool_with("leaks", "fatal 'no graph today'");
    install_tool("vmmap", "exec sleep 100");
    strcpy(fake->hanging_tool, "vmmap"); // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
    struct vms_test_kept *kept = take(FAKE_SAFARI);
    ASSERT_CONTAINS(missing(kept, "region names"), "vmmap was stopped after");
    ASSERT_CONTAINS(missing(kept, "heap"), "not paused again: vmmap was stopped after");
    ASSERT_LACKS(tool_calls(), "heap");
}
END_TEST

START_TEST(a_tool_gets_none_of_our_environment)
{
    boot(0);
    setenv("DYLD_INSERT_LIBRARIES", "/tmp/other.dylib", 1);
    install_tool("vmmap", "echo \"cannot examine process [$DYLD_INSERT_LIBRARIES$HOME]\"");
    ASSERT_CONTAINS(missing(take(FAKE_SAFARI), "region names"), "[]");
}
END_TEST

/* As the kernel's task_for_pid_posix_check does. */
START_TEST(a_tool_runs_as_the_owner_with_every_group_of_the_process)
{
    SKIP_UNLESS(geteuid() == 0, "only root can change its user");
    boot(0);
    install_tool("vmmap", FORMAT("[ \"$(id -u) $(id -G)\" = '%d %d %d %d' ] || exit 1\n%s", FAKE_USER, FAKE_GROUPS,
                                 replay(fixture("vmmap"), FAKE_SAFARI)));
    struct vms_test_kept *kept = take_with(FAKE_SAFARI, (struct vms_capture_options){.drop_privileges = true});
    ck_assert_str_eq(region_source(kept), "vmmap");
}
END_TEST

static void install_for_root(const char *name, const char *report, const char *refusal)
{
    install_tool(name, FORMAT("[ $(id -u) = 0 ] || { echo '%s' >&2; exit 255; }\n%s", refusal,
                              replay(fixture(report), FAKE_SAFARI)));
}

START_TEST(a_tool_that_refuses_the_owner_is_run_as_root_and_read_as_the_owner)
{
    SKIP_UNLESS(geteuid() == 0, "only root can change its user");
    boot(0);
    install_for_root("vmmap", "vmmap", "vmmap cannot examine process 5 (Safari); try running with sudo");
    install_for_root("heap", "heap-addresses", "words of a later macOS");
    struct vms_capture_cache cache = {0};
    struct vms_capture_options options = {.drop_privileges = true, .cache = &cache};
    for (int visit = 0; visit < 2; visit++) {
        struct vms_test_kept *kept = take_with(FAKE_SAFARI, options);
        ck_assert_uint_eq(getuid(), FAKE_USER);
        ck_assert_str_eq(region_source(kept), "vmmap");
        ck_assert_str_eq(class_at(kept, 0x600000000060), "CFString (Storage)");
    }

    struct vms_error err = {0};
    struct vms_tool_report report = {0};
    fake->victim = FAKE_SAFARI;
    fake->exec_at_call = fake->calls;
    struct vms_tools tools = {.pid = FAKE_SAFARI, .root_helper = vms_tool_state_of(cache.target)->root_helper};
    ck_assert(!vms_tool_run(&tools, (struct vms_tool_command){.job = VMS_TOOL_REGIONS}, &report, &err));
    ck_assert_int_eq(err.code, VMS_ERR_GONE);
    vms_capture_cache_deinit(&cache);
    assert_clean();
}
END_TEST

START_TEST(a_tool_that_crashes_is_not_run_as_root)
{
    boot(0);
    install_tool("vmmap", "kill -KILL $$");
    take_with(FAKE_SAFARI, (struct vms_capture_options){.drop_privileges = true});
    ck_assert_ptr_null(strstr(strstr(fake->tool_calls, "vmmap") + 1, "vmmap"));
}
END_TEST

START_TEST(when_libproc_refuses_too_the_snapshot_fails)
{
    boot(FAKE_LIBPROC_REFUSES);
    struct vms_error err = {0};
    ck_assert_ptr_null(try_take(FAKE_SAFARI, (struct vms_capture_options){0}, &err));
    ck_assert_int_eq(err.code, VMS_ERR_DENIED);
    install_tools();
    ck_assert_str_eq(region_source(take(FAKE_SAFARI)), "vmmap");
}
END_TEST

START_TEST(a_process_that_logs_stacks_gives_them_through_malloc_history)
{
    boot(FAKE_SAFARI_LOGS);
    install_tools();
    const int pids[] = {FAKE_PYTHON, FAKE_SAFARI};
    for (size_t i = 0; i < VMS_COUNT(pids); i++) {
        struct vms_test_kept *kept = take(pids[i]);
        ck_assert_str_eq(heap_source(kept), "malloc_history");
        ck_assert_uint_eq(KEPT(kept, HEAP, 0)->heap->bytes, 2192);
        ck_assert_str_eq(KEPT(kept, FRAME, 0)->frame->function, "main");
        ck_assert_ptr_null(vms_test_kept_missing(kept, "stacks"));
    }
    install_tool("malloc_history", "echo 'The target process has no stack logs' >&2; exit 249");
    ck_assert_str_eq(heap_source(take(FAKE_PYTHON)), "malloc zones");
}
END_TEST

START_TEST(a_warning_in_the_middle_of_a_row_does_not_spoil_it)
{
    boot(0);
    const char *report = vms_test_replace(fixture("vmmap"), "4242", FORMAT("%d", FAKE_SAFARI));
    vms_test_write_file("report", report, strlen(report));
    size_t cut = (size_t)(strstr(report, "MALLOC_NANO") - report) + 30;
    install_tool("vmmap", FORMAT("head -c %zu '%s'; echo warning >&2; tail -c +%zu '%s'", cut, vms_test_path("report"),
                                 cut + 1, vms_test_path("report")));
    struct vms_test_kept *kept = take(FAKE_SAFARI);
    ck_assert_str_eq(region_source(kept), "vmmap");
    ck_assert_ptr_null(vms_test_kept_missing(kept, "lines"));
}
END_TEST

START_TEST(a_fatal_message_is_the_reason_and_brings_root_only_if_it_is_about_privileges)
{
    SKIP_UNLESS(geteuid() == 0, "only root can change its user");
    boot(0);
    install_tool_with("vmmap", "fatal 'Failed to get DYLD info for task'");
    install_tool_with("heap", "[ $(id -u) = 0 ] || fatal 'unable to ask for permission to examine process'");
    struct vms_test_kept *kept = take_with(FAKE_SAFARI, (struct vms_capture_options){.drop_privileges = true});
    ASSERT_CONTAINS(missing(kept, "region names"), "[fatal] Failed to get DYLD info");
    ck_assert_ptr_null(strstr(strstr(fake->tool_calls, "vmmap") + 1, "vmmap"));
    ck_assert_str_eq(heap_source(kept), "heap");
}
END_TEST

START_TEST(root_never_runs_the_copy_in_xcode_but_a_user_may)
{
    SKIP_UNLESS(geteuid() == 0, "only root can change its user");
    boot(0);
    install_tool_with("vmmap", "");
    install_tool("Xcode-vmmap", "echo 'vmmap[1]: [fatal] this is Xcode' >&2");
    ck_assert_str_eq(region_source(take(FAKE_SAFARI)), "vmmap");
    struct vms_test_kept *kept = take_with(FAKE_SAFARI, (struct vms_capture_options){.drop_privileges = true});
    ASSERT_CONTAINS(missing(kept, "region names"), "this is Xcode");
}
END_TEST

static const char *logged(const char *name)
{
    return vms_test_read_file(FORMAT("log/%s", name), NULL);
}

START_TEST(each_run_can_be_saved_in_a_folder)
{
    struct vms_error err = {0};
    boot(0);
    install_tools();
    install_tool_with("heap", "echo part; fatal 'no heap today'");
    ck_assert(!vms_tool_log_begin("log", &err));
    ASSERT_OK(vms_make_folders(vms_test_path("log"), &err) && vms_tool_log_begin("log", &err));
    take(FAKE_SAFARI);
    ASSERT_CONTAINS(logged("01-leaks.command"), FORMAT("--forkCorpse %d\n", FAKE_SAFARI));
    ASSERT_CONTAINS(logged("01-leaks.stderr"), "is not debuggable");
    ASSERT_CONTAINS(logged("02-vmmap.stdout"), "MALLOC_NANO");
    ck_assert_str_eq(logged("02-vmmap.status"), "0\n");
    ck_assert_str_eq(logged("03-heap.stdout"), "part\n");
    ASSERT_CONTAINS(logged("03-heap.stderr"), "no heap today");
    ck_assert_str_eq(logged("03-heap.status"), "255\n");
}
END_TEST

VMS_SUITE(a_warning_in_the_middle_of_a_row_does_not_spoil_it,
          a_fatal_message_is_the_reason_and_brings_root_only_if_it_is_about_privileges,
          root_never_runs_the_copy_in_xcode_but_a_user_may, each_run_can_be_saved_in_a_folder,
          safari_gives_named_regions_and_blocks_with_classes, ON_BOTH(a_whole_vmmap_report_goes_through),
          a_heap_that_cannot_list_blocks_still_gives_totals_per_class, without_the_tools_libproc_gives_tagged_regions,
          a_tool_that_fails_in_any_way_is_passed_over_with_the_reason, a_tool_that_hangs_is_killed_at_its_deadline,
          a_tool_gets_none_of_our_environment, a_tool_runs_as_the_owner_with_every_group_of_the_process,
          a_tool_that_refuses_the_owner_is_run_as_root_and_read_as_the_owner, a_tool_that_crashes_is_not_run_as_root,
          when_libproc_refuses_too_the_snapshot_fails, a_process_that_logs_stacks_gives_them_through_malloc_history)
