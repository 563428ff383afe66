/* vmclient on the saved output of Apple's tools, from files and pipes. */
#include "tests/support/process.h"
#include "tests/support/samples.h"

#define FIXTURE(name) (VMS_SOURCE_DIR "/tests/fixtures/apple/" name)

START_TEST(every_real_vmmap_report_has_the_expected_regions)
{
    NEED_SAMPLES();
    for (struct vms_test_sample sample = {.table = "EXPECTED.tsv", .folder = "vmmap/"};
         vms_test_next_sample(&sample);) {
        uint64_t placed = 0, bytes = 0, unplaced = 0;
        size_t i;
        json_t *row, *rows = CLIENT_JSON("regions", sample.path);
        ck_assert_uint_gt(json_array_size(rows), 0);
        json_array_foreach(rows, i, row)
        {
            const char *start = vms_test_text(row, "start");
            placed += start != NULL;
            bytes += start ? strtoull(vms_test_text(row, "end"), NULL, 16) - strtoull(start, NULL, 16) : 0;
            unplaced += !start && vms_test_text(row, "protection");
        }
        ck_assert_uint_eq(placed, vms_test_expected(&sample, "region_lines"));
        ck_assert_uint_eq(bytes, vms_test_expected(&sample, "region_bytes"));
        ck_assert_uint_eq(unplaced, vms_test_expected(&sample, "addressless_lines"));
    }
}
END_TEST

START_TEST(every_real_report_can_be_shown)
{
    NEED_SAMPLES();
    static const char *const folders[] = {"vmmap/", "heap/", "malloc_history/", "leaks/", "sample/"};
    for (size_t i = 0; i < VMS_COUNT(folders); i++)
        for (struct vms_test_sample sample = {.table = "INDEX.tsv", .folder = folders[i]};
             vms_test_next_sample(&sample);)
            ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", sample.path), "Footprint");
}
END_TEST

START_TEST(several_reports_in_one_file_are_a_series)
{
    char *both =
        FORMAT("%s\n%s", vms_test_read_file(FIXTURE("vmmap.txt"), NULL), vms_test_read_file(FIXTURE("heap.txt"), NULL));
    vms_test_write_file("both.txt", both, strlen(both));
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("show", "./both.txt")), 2);
    ck_assert(json_equal(CLIENT_JSON("regions", "./both.txt@0"), CLIENT_JSON("regions", FIXTURE("vmmap.txt"))));
    RUN_OK(VMCLIENT, "download", "./both.txt", "-o", "both.vmsnap");
    ck_assert(json_equal(CLIENT_JSON("top", "./both.vmsnap", "--by", "class"),
                         CLIENT_JSON("top", FIXTURE("heap.txt"), "--by", "class")));
}
END_TEST

START_TEST(top_ranks_what_a_report_has)
{
    struct vms_test_result result = RUN(VMCLIENT, "top", FIXTURE("heap.txt"));
    ck_assert_str_eq(result.out, RUN_OK(VMCLIENT, "top", FIXTURE("heap.txt"), "--by", "class"));
    ASSERT_CONTAINS(result.err, "ranking by class");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "--json", "top", FIXTURE("heap.txt")), "try --by class");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "top", FIXTURE("heap.txt"), "--by", "function"), "try --by class");
    result = RUN(VMCLIENT, "top", FIXTURE("vmmap.txt"));
    ASSERT_CONTAINS(result.out, "The heap holds");
    ASSERT_CONTAINS(result.err, "regions --largest");
}
END_TEST

START_TEST(a_pipe_reads_as_the_file_does)
{
    const char *expected = RUN_OK(VMCLIENT, "regions", FIXTURE("vmmap.txt"));
    static const char *const scripts[] = {
        "cat \"$1\" | \"$0\" regions /dev/stdin",
        "\"$0\" regions /dev/stdin <\"$1\"",
        "\"$0\" regions <(cat \"$1\")",
        "mkfifo named; cat \"$1\" >named & \"$0\" regions ./named",
        "\"$0\" download \"$1\" -o /dev/stdout | \"$0\" regions /dev/stdin",
    };
    for (size_t i = 0; i < VMS_COUNT(scripts); i++)
        ck_assert_str_eq(RUN_OK("bash", "-c", scripts[i], VMCLIENT, FIXTURE("vmmap.txt")), expected);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "/dev/stdin"), "/dev/stdin is empty");
}
END_TEST

START_TEST(an_unknown_file_is_told_what_can_be_read)
{
    vms_test_write_file("notes.txt", "milk\neggs\n", 10);
    const char *message = RUN_FAILS(1, VMCLIENT, "show", "./notes.txt");
    ASSERT_CONTAINS(message, "./notes.txt is not a .vmsnap file");
    ASSERT_CONTAINS(message, "vmmap, heap, malloc_history, leaks or sample");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "/dev/zero"), "neither a regular file nor a pipe");
    ck_assert_int_eq(truncate("notes.txt", (INT64_C(2) << 30) + 1), 0);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "./notes.txt"), "over the limit of 2 GiB");
}
END_TEST

VMS_SUITE(top_ranks_what_a_report_has, every_real_vmmap_report_has_the_expected_regions, every_real_report_can_be_shown,
          several_reports_in_one_file_are_a_series, a_pipe_reads_as_the_file_does,
          an_unknown_file_is_told_what_can_be_read)
