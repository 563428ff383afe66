/* heap, malloc_history and leaks. */
#include "tests/support/apple_text.h"

#define ANY ((struct vms_apple_needs){0})
#define FIXTURE(name) vms_test_read_file(APPLE_FIXTURE(name), NULL)

static const char *read_heap_of(const char *text, uint64_t blocks, uint64_t bytes)
{
    struct vms_test_reading *reading = vms_test_read_apple(text);
    struct vms_test_sum sum = {0};
    for (size_t leak = 0; leak < VMS_COUNT(reading->totals[0]); leak++) {
        sum.count += reading->totals[VMS__BLOCK_KIND__MALLOC][leak].count;
        sum.bytes += reading->totals[VMS__BLOCK_KIND__MALLOC][leak].bytes;
    }
    ck_assert_uint_eq(sum.count, blocks);
    ck_assert_uint_eq(sum.bytes, bytes);
    ck_assert_uint_eq(reading->summary->heap->blocks, blocks);
    ck_assert_uint_eq(reading->summary->heap->bytes, bytes);
    return reading->lines;
}

START_TEST(rows_of_one_class_add_up)
{
    const char *lines = read_heap_of(FIXTURE("heap.txt"), 6, 2192);
    ASSERT_CONTAINS(lines,
                    "total 2 2048 class=non-object\ntotal 3 96 class=Note\ntotal 1 48 class=CFString (Storage)\n");
    ASSERT_CONTAINS(lines, "missing blocks:");
    ASSERT_LACKS(lines, "missing rows");
}
END_TEST

START_TEST(listed_blocks_are_not_counted_again_with_the_table)
{
    const char *text = FIXTURE("heap-addresses.txt"), *lines = read_heap_of(text, 6, 2192);
    ASSERT_CONTAINS(lines, "block 0x600000000060 48 class=CFString (Storage)\n");
    ASSERT_LACKS(lines, "missing blocks");

    lines = read_heap_of(vms_test_before(vms_test_replace(text, "'.*'", "'Note'"), "0x600000000060"), 6, 2192);
    ASSERT_CONTAINS(lines, "total 3 96 class=Note\n");
    ASSERT_CONTAINS(lines, "total 2 2048 class=non-object\n");
    ASSERT_CONTAINS(lines, "addresses of 3 of 6 blocks");

    read_heap_of(vms_test_replace(text, ": non-object (", ": malloc<1024> ("), 6, 2192);
    lines = read_heap_of(FORMAT("%s%s", vms_test_before(text, "-------"), strstr(text, "Active")), 6, 2192);
    ASSERT_LACKS(lines, "missing total");
}
END_TEST

START_TEST(addresses_without_their_marker_are_no_list_of_blocks)
{
    const char *text = vms_test_replace(FIXTURE("heap-addresses.txt"), "Active blocks in", "Some of");
    const char *lines = read_heap_of(text, 6, 2192);
    ASSERT_LACKS(lines, "block 0x");
    ASSERT_CONTAINS(lines, "missing lines:");
    struct vms_error err = vms_test_apple_error("Process 7: 3 zones\n", ANY);
    ASSERT_CONTAINS(err.message, "no total, class or block");
}
END_TEST

START_TEST(tables_per_zone_are_not_added_to_the_one_for_all_zones)
{
    const char *zone = "Zone Z_0x10: 1 nodes (16 bytes)\nCOUNT BYTES AVG CLASS_NAME\n1 16 16.0 Note  ObjC  App\n";
    read_heap_of(FORMAT("%s%s", zone, zone), 2, 32);
    const char *all = "All zones: 2 nodes (32 bytes)\nCOUNT BYTES AVG CLASS_NAME\n2 32 16.0 Note  ObjC  App\n";
    ASSERT_CONTAINS(read_heap_of(FORMAT("%s%s%s", zone, zone, all), 2, 32), "total 2 32 class=Note\n");
}
END_TEST

START_TEST(rows_left_out_of_the_table_keep_their_bytes)
{
    const char *lines = read_heap_of(vms_test_before(FIXTURE("heap.txt"), "       1         48"), 6, 2192);
    ASSERT_CONTAINS(lines, "total 2 80\n");
    ASSERT_CONTAINS(lines, "missing rows: the rows add up to 4 blocks and 2,112 bytes, but heap states 6 and 2,192");
}
END_TEST

START_TEST(history_gives_stacks_and_keeps_mappings_out_of_the_heap)
{
    const char *lines = read_heap_of(FIXTURE("malloc_history.txt"), 6, 2192);
    ASSERT_CONTAINS(lines, "total 1 16384 mapping stack=main;mmap\n");
    ASSERT_CONTAINS(lines, "total 2 2048 stack=main;operator|(Flags, Flags);_malloc_zone_malloc\n");
    ASSERT_CONTAINS(lines, "total 4 144 stack=main;?;_malloc_zone_malloc\n");
    ASSERT_CONTAINS(lines, "frame main Note Pad 0x10 main.c:7\n");
    ASSERT_CONTAINS(lines, "frame mmap libsystem_kernel.dylib ? ?:0\n");
    ck_assert_uint_eq(vms_test_read_apple(FIXTURE("malloc_history.txt"))->summary->heap->mapping_bytes, 16384);
}
END_TEST

START_TEST(events_leave_the_blocks_that_were_not_freed)
{
    const char *lines = read_heap_of("ALLOC 0x2000-0x200f [size=16]: thread_a0 |start | first | malloc\n----\n"
                                     "FREE  0x2000-0x200f [size=16]: thread_a0 |start | free\n"
                                     "ALLOC 0x2000-0x201f [size=32]: thread_b0 |start | second | malloc\n"
                                     "ALLOC 0x1000-0x100f [size=16]: thread_a0 |start | gone | malloc\n"
                                     "FREE  0x1000-0x100f [size=16]: thread_a0 |start | free\n"
                                     "VM_ALLOC 0x8000-0xbfff [size=16384]:  0x10 (dyld) start | 0x20 (app) reserve\n",
                                     1, 32);
    ASSERT_CONTAINS(lines, "block 0x2000 32 thread=?/thread_b0 stack=start;second;malloc\n");
    ASSERT_CONTAINS(lines, "block 0x8000 16384 mapping stack=start;reserve\n");
    ASSERT_CONTAINS(lines, "missing total:");
}
END_TEST

START_TEST(a_call_tree_gives_each_stack_its_own_share)
{
    const char *tree = "Call graph:\n"
                       "    6 (19.1K) << TOTAL >>\n"
                       "      6 (19.1K) Thread_1f\n"
                       "        6 (19.1K) main  (in app) + 1  [0x10]\n"
                       "          3 (3.00K) malloc  (in libsystem_malloc.dylib) + 1  [0x20]\n"
                       "          + 1 (1.00K) CFString  \"secret\"\n"
                       "          2 (80 bytes) calloc  (in libsystem_malloc.dylib) + 1  [0x30]\n"
                       "          1 (16.0K) mach_vm_map  (in libsystem_kernel.dylib) + 1  [0x40]\n";
    const char *lines = read_heap_of(tree, 5, 3152);
    ASSERT_CONTAINS(lines, "total 2 80 thread=?/Thread_1f stack=main;calloc\n");
    ASSERT_CONTAINS(lines, "total 1 16384 mapping thread=?/Thread_1f stack=main;mach_vm_map\n");
    ASSERT_CONTAINS(lines, "missing exact sizes:");
    ASSERT_LACKS(lines, "secret");

    struct vms_error err = vms_test_apple_error(
        "1 (16 bytes) << TOTAL >>\n  1 (16 bytes) malloc  (in libsystem_malloc.dylib) + 1  [0x20]\n", ANY);
    ASSERT_CONTAINS(err.hint, "-invert");
}
END_TEST

START_TEST(overflow_and_absurd_depth_are_errors)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer deep = {0};
    vms_buffer_puts(&deep, "1 call for 16 bytes: main");
    for (int i = 0; i < 100000; i++)
        vms_buffer_puts(&deep, " | f");
    const char *cases[][2] = {
        {vms_buffer_text(&deep), "report.txt:1: the stack is more than 16384 frames deep"},
        {"1 call for 99999999999999999999 bytes: f\n1 call for 1 bytes: g\n", "report.txt:1: cannot read"},
        {"1 call for 18446744073709551000 bytes: f\n1 call for 1000 bytes: g\n", "report.txt:2: the figures add up"},
        {"ALLOC 0xfffffffffffffff0-0xf [size=32]: f\n", "64 bits"},
        {"COUNT BYTES AVG CLASS_NAME\n99999999999999999999 16 16.0 Note\n", "report.txt:2: cannot read this class row"},
    };
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        struct vms_error err = vms_test_apple_error(cases[i][0], ANY);
        ASSERT_CONTAINS(err.message, cases[i][1]);
    }
}
END_TEST

START_TEST(roots_are_lost_and_what_they_hold_is_indirectly_lost)
{
    const char *lines = read_heap_of(FIXTURE("leaks.txt"), 10, 3072);
    ASSERT_CONTAINS(lines, "block 0x600000001000 1024 lost stack=main;_malloc_zone_malloc\n"
                           "block 0x600000000060 48 indirect class=CFString\n"
                           "block 0x600000000000 32 lost class=Box<Note> stack=+[Box link:]\n"
                           "block 0x600000000020 32 indirect class=Box<Note>\n"
                           "block 0x600000000040 32 lost class=Box<Note> stack=+[Box link:]\n");
    ASSERT_CONTAINS(lines, "total 5 1904 reachable\n");
    ASSERT_LACKS(lines, "missing rows");
}
END_TEST

START_TEST(flat_lists_of_leaks_give_classes_and_stacks_but_no_contents)
{
    const char *lines =
        read_heap_of("leaks Report Version:  2.0\n"
                     "Process 7: 4 nodes malloced for 1 KB\n"
                     "Process 7: 3 leaks for 112 total leaked bytes.\n"
                     "Leak: 0x100  size=32  zone: Default_0x10\tstring 'secret  C  code'\n"
                     "\tCall stack: [thread 0x7f]: | 0x1 | main main.m:12 | malloc\n"
                     "Leak: 0x200  size=64  zone: Default_0x10\n"
                     "\t0x72636573 0x00007465 \tsecret..\n\t...\n"
                     "Leak: 0x300  size=16  zone: Default_0x10   NSString  ObjC  Foundation  \"secret\"\n",
                     4, 1024);
    ASSERT_CONTAINS(lines, "block 0x100 32 lost thread=?/thread 0x7f stack=?;main;malloc\n"
                           "block 0x200 64 lost\nblock 0x300 16 lost class=NSString\n");
    ASSERT_CONTAINS(lines, "frame main ? ? main.m:12\n");
    ASSERT_LACKS(lines, "secret");
    ASSERT_LACKS(lines, "missing rows");
}
END_TEST

START_TEST(leaks_that_are_cut_off_still_reach_the_stated_total)
{
    struct vms_test_reading *reading = vms_test_read_apple(vms_test_before(FIXTURE("leaks.txt"), "STACK OF 2"));
    ck_assert_uint_eq(reading->totals[0][VMS__LEAK_STATE__LOST].bytes, 1168 - 48);
    ASSERT_CONTAINS(reading->lines, "missing end:");
    struct vms_error err = vms_test_apple_error(vms_test_before(FIXTURE("leaks.txt"), "Process 4242: 5 leaks"), ANY);
    ASSERT_CONTAINS(err.message, "lacks the line with its total");
}
END_TEST

VMS_SUITE(rows_of_one_class_add_up, listed_blocks_are_not_counted_again_with_the_table,
          addresses_without_their_marker_are_no_list_of_blocks, tables_per_zone_are_not_added_to_the_one_for_all_zones,
          rows_left_out_of_the_table_keep_their_bytes, history_gives_stacks_and_keeps_mappings_out_of_the_heap,
          events_leave_the_blocks_that_were_not_freed, a_call_tree_gives_each_stack_its_own_share,
          overflow_and_absurd_depth_are_errors, roots_are_lost_and_what_they_hold_is_indirectly_lost,
          flat_lists_of_leaks_give_classes_and_stacks_but_no_contents,
          leaks_that_are_cut_off_still_reach_the_stated_total)
