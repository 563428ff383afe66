/* What holds for the text of all five tools. */
#include "common/base/file.h"
#include "tests/support/apple_text.h"

#define ANY ((struct vms_apple_needs){0})

static const char *const fixtures[] = {APPLE_FIXTURE("vmmap.txt"), APPLE_FIXTURE("heap-addresses.txt"),
                                       APPLE_FIXTURE("malloc_history.txt"), APPLE_FIXTURE("leaks.txt"),
                                       APPLE_FIXTURE("sample.txt")};

static char *fixture(enum vms_apple_tool tool)
{
    return vms_test_read_file(fixtures[tool - VMS_APPLE_VMMAP], NULL);
}

START_TEST(the_header_names_the_process_and_its_time)
{
    for (size_t i = 0; i < VMS_COUNT(fixtures); i++) {
        const Vms__Summary *summary = vms_test_read_apple_file(fixtures[i])->summary;
        ck_assert_str_eq(summary->header->os, "macOS 15.3 (24D60)");
        ck_assert_str_eq(FORMAT("%s", vms_time_label(summary->header->time_ns).text), "2025-03-01T10:30:00.250Z");
        ck_assert_uint_eq(summary->header->time_ns - summary->process->start_time_ns, 1800250 * VMS_MILLISECOND);
        ck_assert_str_eq(summary->process->name, "Note Pad [2]");
        ck_assert_str_eq(summary->process->path, "/Applications/Note Pad.app/Contents/MacOS/Note Pad");
        ck_assert_uint_eq(summary->process->pid, 4242);
        ck_assert_uint_eq(summary->process->parent_pid, 1);
        ck_assert_uint_eq(summary->footprint, 1536 << 10);
        ck_assert_uint_eq(summary->process->peak_footprint, 2 << 20);
    }
}
END_TEST

START_TEST(what_a_header_lacks_stays_unknown)
{
    struct vms_test_reading *reading =
        vms_test_read_apple("Process: ??? [7]\nDate/Time: (null)\nAll zones: 1 nodes (16 bytes)\n");
    ck_assert_ptr_null(reading->summary->process->name);
    ck_assert(!reading->summary->header->has_time_ns && !reading->summary->has_footprint);
    ck_assert(!reading->summary->regions->has_count);
    ASSERT_CONTAINS(reading->lines, "missing footprint:");
    ASSERT_CONTAINS(reading->lines, "missing regions:");
}
END_TEST

START_TEST(the_way_a_report_was_copied_makes_no_difference)
{
    for (size_t i = 0; i < VMS_COUNT(fixtures); i++) {
        const char *text = vms_test_read_file(fixtures[i], NULL), *expected = vms_test_read_apple(text)->lines;
        const char *copies[] = {
            FORMAT("\xef\xbb\xbf%s", vms_test_replace(text, "\n", "\r\n")),
            vms_test_replace(text, "\n", "\r"),
            FORMAT("me@mac ~ %% sudo tool 4242\n2025-03-01 12:00:00.100 tool[9:1] 3 warnings\n%s", text),
            FORMAT("```\n    %s```\n", vms_test_replace(text, "\n", "\n    ")),
            vms_test_replace(text, " ", "\xc2\xa0"),
            vms_test_replace(text, "\n", "\033[0m\n\033[1;32m"),
        };
        for (size_t copy = 0; copy < VMS_COUNT(copies); copy++) {
            struct vms_test_reading *reading = vms_test_read_apple(copies[copy]);
            ck_assert_msg(!strcmp(reading->lines, expected), "copy %zu of %s", copy, fixtures[i]);
            ck_assert_str_eq(reading->summary->process->name, "Note Pad [2]");
        }
    }
}
END_TEST

START_TEST(reports_in_one_file_are_a_series)
{
    for (size_t i = 0; i < VMS_COUNT(fixtures); i++) {
        const char *text = vms_test_read_file(fixtures[i], NULL), *one = vms_test_read_apple(text)->lines;
        struct vms_test_reading *both = vms_test_read_apple(FORMAT("%s%s", text, vms_test_replace(text, "4242", "77")));
        ck_assert_uint_eq(both->snapshots, 2);
        ck_assert_uint_eq(both->summary->process->pid, 77);
        ck_assert(!strcmp(both->lines, FORMAT("%s%s", one, one)));
    }
}
END_TEST

START_TEST(a_report_cut_anywhere_is_refused_or_written_whole)
{
    for (size_t i = 0; i < VMS_COUNT(fixtures); i++) {
        const char *whole = vms_test_read_file(fixtures[i], NULL);
        for (int size = 0; size < (int)strlen(whole); size += 13) {
            VMS_AUTO_CLOSE int fd = vms_test_apple_file(FORMAT("%.*s", size, whole));
            VMS_SCOPED(vms_apple_text_release) struct vms_apple_text *text = NULL;
            struct vms_error err = {0};
            if (vms_apple_text_open(fd, "report.txt", ANY, &text, &err))
                ck_assert_uint_eq(vms_test_read_apple_file("report.txt")->snapshots, 1);
            else
                ck_assert_int_eq(err.code, VMS_ERR_INVALID);
        }
    }
}
END_TEST

START_TEST(other_text_is_not_recognised)
{
    static const char *const texts[] = {"", "desc: (none)\ncmd: heap\ntime_unit: i\n", "Process: make [3]\n",
                                        "00400000-00401000 r-xp 00000000 08:01 12 /bin/cat\n"};
    for (size_t i = 0; i < VMS_COUNT(texts); i++) {
        VMS_AUTO_CLOSE int fd = vms_test_apple_file(texts[i]);
        ck_assert(!vms_apple_recognise(fd));
        ck_assert_int_eq(vms_test_apple_error(texts[i], ANY).code, VMS_ERR_INVALID);
    }
}
END_TEST

START_TEST(refusals_are_errors_that_quote_the_tool)
{
    static const struct {
        const char *text;
        enum vms_code code;
    } cases[] = {
        {"heap[9]: heap cannot examine process 1 (launchd) because you lack privileges", VMS_ERR_DENIED},
        {"vmmap[9]: vmmap cannot examine process 5 because it no longer appears to be running.", VMS_ERR_GONE},
        {"The target process has no stack logs.", VMS_ERR_UNSUPPORTED},
        {"malloc_history[9]: stack logging not enabled", VMS_ERR_UNSUPPORTED},
    };
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        struct vms_error err = vms_test_apple_error(FORMAT("%s\n[fatal] no port\n", cases[i].text), ANY);
        ck_assert_int_eq(err.code, cases[i].code);
        ASSERT_CONTAINS(err.message, cases[i].text);
    }
}
END_TEST

START_TEST(a_process_that_is_not_debuggable_is_only_a_warning)
{
    VMS_AUTO_CLOSE int fd = vms_test_apple_file(FORMAT("Process 4242 is not debuggable.\n%s", fixture(VMS_APPLE_HEAP)));
    VMS_SCOPED(vms_apple_text_release) struct vms_apple_text *text = NULL;
    struct vms_error err = {0};
    ASSERT_OK(vms_apple_text_open(fd, "heap", (struct vms_apple_needs){VMS_APPLE_HEAP, true, true, NULL}, &text, &err));
    ck_assert(vms_apple_text_facts(text)->restricted);
}
END_TEST

START_TEST(the_dry_run_refuses_text_that_lacks_what_is_needed)
{
    struct vms_apple_needs blocks = {VMS_APPLE_HEAP, true, true, NULL},
                           regions = {.tool = VMS_APPLE_VMMAP, .uncut = true};
    const char *heap = fixture(VMS_APPLE_HEAP);
    struct vms_error err = vms_test_apple_error(heap, regions);
    ASSERT_CONTAINS(err.message, "output of heap, not of vmmap");
    err = vms_test_apple_error(vms_test_before(fixture(VMS_APPLE_VMMAP), "MALLOC_NANO"), regions);
    ASSERT_CONTAINS(err.message, "cut off");
    err = vms_test_apple_error(vms_test_before(heap, "Active blocks"), blocks);
    ASSERT_CONTAINS(err.message, "no list of blocks");
    err = vms_test_apple_error(vms_test_before(heap, "0x600000001000"), blocks);
    ASSERT_CONTAINS(err.message, "cut off");
    err = vms_test_apple_error(vms_test_before(heap, "Process 4242: 1 zone"), blocks);
    ASSERT_CONTAINS(err.message, "none of its rows");
}
END_TEST

static void write_part(enum vms_apple_tool tool, struct vms_builder *builder)
{
    VMS_AUTO_CLOSE int fd = vms_test_apple_file(fixture(tool));
    VMS_SCOPED(vms_apple_text_release) struct vms_apple_text *text = NULL;
    struct vms_error err = {0};
    ASSERT_OK(vms_apple_text_open(fd, "spool", (struct vms_apple_needs){.tool = tool, .uncut = true}, &text, &err));
    ASSERT_OK(vms_apple_write_part(text, builder, &err));
}

START_TEST(parts_from_several_tools_join_in_one_process)
{
    struct vms_test_reading *reading = vms_test_new_reading();
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(&reading->sink);
    vms_builder_header(builder, &(Vms__Header)VMS__HEADER__INIT);
    vms_builder_process(builder, &(Vms__Process)VMS__PROCESS__INIT);
    write_part(VMS_APPLE_VMMAP, builder);
    write_part(VMS_APPLE_HEAP, builder);
    write_part(VMS_APPLE_SAMPLE, builder);
    struct vms_error err = {0};
    ASSERT_OK(vms_builder_end(builder, &err));

    ck_assert_str_eq(reading->summary->region_source, "vmmap");
    ck_assert_uint_eq(reading->summary->regions->count, 5);
    ck_assert_str_eq(reading->summary->heap->source, "heap");
    ck_assert_uint_eq(reading->summary->heap->bytes, 2192);
    ck_assert_uint_eq(reading->totals[VMS__BLOCK_KIND__MALLOC][0].bytes, 2192);
    ck_assert_uint_eq(reading->summary->n_missing, 1);
    ck_assert_str_eq(reading->summary->missing[0]->what, "exact sizes");
}
END_TEST

VMS_SUITE(the_header_names_the_process_and_its_time, what_a_header_lacks_stays_unknown,
          the_way_a_report_was_copied_makes_no_difference, reports_in_one_file_are_a_series,
          a_report_cut_anywhere_is_refused_or_written_whole, other_text_is_not_recognised,
          refusals_are_errors_that_quote_the_tool, a_process_that_is_not_debuggable_is_only_a_warning,
          the_dry_run_refuses_text_that_lacks_what_is_needed, parts_from_several_tools_join_in_one_process)
