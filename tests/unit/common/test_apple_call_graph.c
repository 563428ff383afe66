#include "tests/support/apple_text.h"

#define ANY ((struct vms_apple_needs){0})
#define SAMPLE vms_test_read_file(APPLE_FIXTURE("sample.txt"), NULL)

START_TEST(each_stack_and_thread_gets_its_own_samples)
{
    struct vms_test_reading *reading = vms_test_read_apple(SAMPLE);
    ASSERT_CONTAINS(reading->lines, "total 2 0 cpu thread=501/com.apple.main-thread stack=main;draw(Page const&);?\n"
                                    "total 4 0 cpu thread=501/com.apple.main-thread stack=main;draw(Page const&)\n"
                                    "total 3 0 cpu thread=501/com.apple.main-thread stack=main;?\n"
                                    "total 1 0 cpu thread=501/com.apple.main-thread stack=main\n"
                                    "total 10 0 cpu thread=502/page loader stack=main\n");
    ck_assert_uint_eq(reading->totals[VMS__BLOCK_KIND__CPU_SAMPLE][0].count, 20);
    ck_assert_uint_eq(reading->stacks.count, 4);
    ck_assert(!reading->summary->heap->has_bytes);
    ASSERT_CONTAINS(reading->lines, "missing heap:");
}
END_TEST

START_TEST(frames_point_into_the_binary_images)
{
    const char *lines = vms_test_read_apple(SAMPLE)->lines;
    ASSERT_CONTAINS(lines, "image /Applications/Note Pad.app/Contents/MacOS/Note Pad 0x100000000 16384 "
                           "00112233445566778899aabbccddeeff\n");
    ASSERT_CONTAINS(lines, "frame main Note Pad 0x10 main.c:7\nframe draw(Page const&) Note Pad 0x108 ?:0\n"
                           "frame ? ? ? ?:0\nframe ? libsystem_malloc.dylib 0x80 ?:0\n");
}
END_TEST

START_TEST(samples_of_elided_rows_stay_with_their_caller)
{
    const char *text = vms_test_replace(SAMPLE, "2 ???  (in <unknown binary>)  [0x300000000]", "...");
    const char *lines = vms_test_read_apple(text)->lines;
    ASSERT_CONTAINS(lines, "total 6 0 cpu thread=501/com.apple.main-thread stack=main;draw(Page const&)\n");
    ASSERT_CONTAINS(lines, "missing rows: report.txt:20: ");
}
END_TEST

START_TEST(a_graph_that_does_not_add_up_is_an_error)
{
    struct vms_error err = vms_test_apple_error(vms_test_replace(SAMPLE, "+   3 ???", "+   5 ???"), ANY);
    ASSERT_CONTAINS(err.message, "report.txt:21: the rows under a caller count more");
    err = vms_test_apple_error(vms_test_replace(SAMPLE, "10 Thread_501", "1O Thread_501"), ANY);
    ASSERT_CONTAINS(err.message, "report.txt:18: this frame is under no thread");
}
END_TEST

VMS_SUITE(each_stack_and_thread_gets_its_own_samples, frames_point_into_the_binary_images,
          samples_of_elided_rows_stay_with_their_caller, a_graph_that_does_not_add_up_is_an_error)
