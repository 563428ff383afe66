#include "common/apple/category.h"
#include "tests/support/apple_text.h"

#define ANY ((struct vms_apple_needs){0})
#define VMMAP vms_test_read_file(APPLE_FIXTURE("vmmap.txt"), NULL)

START_TEST(rows_become_regions_and_submaps_do_not)
{
    struct vms_test_reading *reading = vms_test_read_apple(VMMAP);
    ck_assert_str_eq(
        vms_test_before(reading->lines, "missing"),
        "region __TEXT code 0x100000000 16384 16384 0 0 r-x/r-x COW /Applications/Note Pad.app/Contents/MacOS/Note "
        "Pad\n"
        "region Memory Tag 240 other 0x100100000 1048576 524288 262144 16384 rw-/rwx S/A ?\n"
        "region __DATA data 0x180010000 57 57 57 0 rw-/rw- COW /usr/lib/lib[x].dylib\n"
        "region MALLOC_NANO heap 0x600000000000 536870912 1572864 1572864 0 rw-/rwx PRV DefaultMallocZone_0x100300000\n"
        "region page table in kernel system ? 49152 49152 49152 0 rw-/rw- PRV charged to process physical footprint\n");
    ASSERT_LACKS(reading->lines, "type ");
    ASSERT_LACKS(reading->lines, "missing regions");
    ck_assert_uint_eq(reading->summary->process->page_size, 16384);
    ck_assert_uint_eq(reading->summary->heap->blocks, 6);
    ck_assert_uint_eq(reading->summary->heap->bytes, 2048);
}
END_TEST

START_TEST(columns_that_are_absent_stay_unknown)
{
    ASSERT_CONTAINS(vms_test_read_apple("Stack 1000-3000 [8K] rw-/rwx SM=PRV\n")->lines, " 8192 ? ? ? rw-");
    ASSERT_CONTAINS(vms_test_read_apple("REGION TYPE  START - END  [ VSIZE SWAP] PRT/MAX\n"
                                        "Stack 1000-3000 [8K 4K] rw-/rwx SM=PRV\n")
                        ->lines,
                    " 8192 ? ? 4096 rw-");
}
END_TEST

START_TEST(rounded_sizes_never_exceed_the_region)
{
    ASSERT_CONTAINS(vms_test_read_apple("Stack 0-3fff000 [64,0M 64,0M 1,5M] rw-/rwx SM=PRV\n")->lines,
                    " 67104768 67104768 1572864 ? ");
}
END_TEST

START_TEST(bare_numbers_are_pages_when_the_ranges_say_so)
{
    const char *lines = vms_test_read_apple("__DATA 1000-2000 [ 0.25 0.25 0 0 ] rw-/rw- SM=COW\n"
                                            "Stack 10000-20000 [ 4 3 2.50 1 ] rw-/rwx SM=PRV\n"
                                            "page table kernel-kernel [ 2 2 2 0 ] rw-/rw- SM=PRV\n")
                            ->lines;
    ASSERT_CONTAINS(lines, "0x1000 4096 4096 0 0 ");
    ASSERT_CONTAINS(lines, "0x10000 65536 49152 40960 16384 ");
    ASSERT_CONTAINS(lines, "? 32768 32768 32768 0 ");
}
END_TEST

START_TEST(a_summary_gives_totals_per_type)
{
    struct vms_test_reading *reading = vms_test_read_apple(strstr(VMMAP, "ReadOnly portion"));
    ASSERT_CONTAINS(reading->lines, "type MALLOC_NANO 1 536870912\ntype Memory Tag 240 1 1048576\ntype __DATA 1 57\n");
    ASSERT_CONTAINS(reading->lines, "missing addresses:");
    ck_assert_uint_eq(reading->summary->regions->count, 5);
    ck_assert_uint_eq(reading->summary->regions->sum->swapped, 16384);

    reading = vms_test_read_apple("REGION TYPE   [ VIRTUAL]\n===========   [ =======]\n"
                                  "Memory Tag 240 (reserved) [  12K]\nMemory Tag 241 [1024K]\n");
    ASSERT_CONTAINS(reading->lines, "type Memory Tag 240 (reserved) ? 12288\ntype Memory Tag 241 ? 1048576\n");
}
END_TEST

START_TEST(a_summary_in_pages_says_which_page_size_it_assumes)
{
    const char *lines = vms_test_read_apple("Code Type: ARM64\nVIRTUAL REGION\nREGION TYPE PAGES COUNT\n"
                                            "Stack 3 2\nTOTAL 3 2\n")
                            ->lines;
    ASSERT_CONTAINS(lines, "type Stack 2 49152\n");
    ASSERT_CONTAINS(lines, "missing page size:");
}
END_TEST

START_TEST(an_unreadable_row_is_reported_with_file_and_line)
{
    static const char *const damage[][2] = {
        {"100100000-100200000", "100100000-1002zz000"},
        {"100100000-100200000", "100200000-100100000"},
        {"100100000-100200000", "100100000-10020000000000000"},
        {"[ 1024K   512K", "[ 1024K   5?2K"},
        {"[ 1024K   512K", "[ 1024K"},
        {"[ 1024K   512K", "[ 1024K 99999999999T"},
        {"16K] rw-/rwx SM=S/A", "16K rw-/rwx SM=S/A"},
        {"] rw-/rwx SM=S/A PURGE=V", ""},
        {"Memory Tag 240              1", "1"},
    };
    for (size_t i = 0; i < VMS_COUNT(damage); i++) {
        struct vms_error err = vms_test_apple_error(vms_test_replace(VMMAP, damage[i][0], damage[i][1]), ANY);
        ck_assert_str_eq(err.message, "report.txt:22: cannot read this region row of vmmap's output");
    }
    struct vms_error err =
        vms_test_apple_error("A 1000-20?0 [4K] r--/r-- SM=COW\nB 2000-3000 [4K] r--/r-- SM=COW\n", ANY);
    ASSERT_CONTAINS(err.message, "report.txt:1: ");
}
END_TEST

START_TEST(elided_rows_stray_lines_and_a_cut_are_noted)
{
    const char *text = vms_test_replace(VMMAP, "Submap ", "...\nlook at this one:\nSubmap ");
    struct vms_test_reading *reading = vms_test_read_apple(text);
    ck_assert_uint_eq(reading->summary->regions->count, 5);
    ASSERT_CONTAINS(reading->lines, "missing rows: report.txt:23: ");
    ASSERT_CONTAINS(reading->lines, "missing lines: report.txt:24: ");

    reading = vms_test_read_apple(vms_test_before(VMMAP, "   1.5M   1.5M     0K]"));
    ck_assert_uint_eq(reading->summary->regions->count, 3);
    ASSERT_CONTAINS(reading->lines, "missing lines: report.txt:25: ");
    ASSERT_CONTAINS(reading->lines, "missing end:");

    reading = vms_test_read_apple(FORMAT("%s%s", vms_test_before(VMMAP, "MALLOC_NANO"), strstr(VMMAP, "==== Legend")));
    ASSERT_CONTAINS(reading->lines, "missing regions: the rows cover 1.0 MiB of the 513.1 MiB");
}
END_TEST

START_TEST(sizes_that_overflow_are_errors)
{
    struct vms_error err = vms_test_apple_error("A 0-f000000000000000 [1T] r--/r-- SM=COW\n"
                                                "B 0-f000000000000000 [1T] r--/r-- SM=COW\n",
                                                ANY);
    ASSERT_CONTAINS(err.message, "report.txt:2: the figures add up to more than 64 bits");
}
END_TEST

START_TEST(categories_ignore_case_and_underscores)
{
    static const char *const cases[][3] = {
        {"Malloc Small", "rw-", "heap"},    {"MALLOC_LARGE (empty)", NULL, "heap"},
        {"STACK_GUARD", "---", "stack"},    {"__TEXT", NULL, "code"},
        {"__DATA_CONST", "r--", "data"},    {"unused __DATA", "rw-", "data"},
        {"MAPPED_FILE", "r--", "mapped"},   {"mapped file", "r-x", "code"},
        {"VM_ALLOCATE", "rw-", "other"},    {"Untagged", "rwx", "code"},
        {"shared memory", "r-x", "shared"}, {"Kernel Alloc Once", "rw-", "system"},
    };
    for (size_t i = 0; i < VMS_COUNT(cases); i++)
        ck_assert_str_eq(vms_category_name(vms_apple_category(cases[i][0], cases[i][1])), cases[i][2]);
}
END_TEST

VMS_SUITE(rows_become_regions_and_submaps_do_not, columns_that_are_absent_stay_unknown,
          rounded_sizes_never_exceed_the_region, bare_numbers_are_pages_when_the_ranges_say_so,
          a_summary_gives_totals_per_type, a_summary_in_pages_says_which_page_size_it_assumes,
          an_unreadable_row_is_reported_with_file_and_line, elided_rows_stray_lines_and_a_cut_are_noted,
          sizes_that_overflow_are_errors, categories_ignore_case_and_underscores)
