/* What the recorder reports of a program, on any system. */
#include <signal.h>
#include <sys/wait.h>

#include "agent/sources/recorder/source.h"
#include "common/base/os.h"
#include "common/base/text.h"
#include "tests/support/holder.h"
#include "tests/support/recording.h"
#include "tests/targets/restless.h"

START_TEST(bytes_and_blocks_are_exact_for_each_function)
{
    uint64_t before = vms_monotonic_ns();
    pid_t pid = vms_test_holder_start(true, 0).process->pid;
    struct vms_test_heap *heap = vms_test_capture(pid);
    uint64_t oldest = vms_monotonic_ns() - before + 50 * VMS_MILLISECOND;

    ck_assert(heap->recorded);
    ck_assert_str_eq(heap->totals.source, "recorder");
    ASSERT_HOLDS(heap, "hold_small", HOLDER_SMALL_BLOCKS, HOLDER_SMALL_BLOCKS * HOLDER_SMALL_SIZE);
    ASSERT_HOLDS(heap, "hold_large", 1, HOLDER_LARGE_SIZE);
    ASSERT_CONTAINS(vms_test_stack_of(heap, "hold_large"), "hold_large;main;");
    ASSERT_CONTAINS(vms_test_frame(heap, vms_test_share(heap, "hold_large").first, 0)->file, "holder.c");
    uint64_t bytes = 0;
    VMS_EACH(block, &heap->blocks) {
        bytes += block->size;
        ck_assert_uint_le(block->age_ns, oldest);
    }
    ck_assert_uint_eq(heap->totals.bytes, bytes);
    ck_assert_uint_eq(heap->totals.blocks, heap->blocks.count);
}
END_TEST

START_TEST(blocks_grow_older)
{
    pid_t pid = vms_test_holder_start(true, 0).process->pid;
    vms_sleep_ns(100 * VMS_MILLISECOND);
    ck_assert_uint_ge(vms_test_share(vms_test_capture(pid), "hold_large").first->age_ns, 80 * VMS_MILLISECOND);
}
END_TEST

START_TEST(a_300_frame_stack_is_whole)
{
    struct vms_test_heap *heap = vms_test_capture(vms_test_holder_start(true, 0).process->pid);
    const struct vms_block *block = vms_test_share(heap, "hold_deep").first;
    for (size_t depth = 0; depth < HOLDER_DEPTH; depth++)
        ck_assert_str_eq(vms_test_frame(heap, block, depth)->function, "hold_deep");
    ck_assert_str_eq(vms_test_frame(heap, block, HOLDER_DEPTH)->function, "main");
}
END_TEST

START_TEST(an_unrecorded_process_says_how_to_record_it)
{
    pid_t pid = vms_test_holder_start(false, 0).process->pid;
    ck_assert(!vms_recorder_is_recording(&(Vms__Process){.pid = (uint64_t)pid}));
    struct vms_test_heap *heap = vms_test_capture(pid);
    ck_assert(!heap->recorded);
    ASSERT_CONTAINS(heap->missing, "not recorded");
    ASSERT_CONTAINS(heap->missing, "vmagent run -- PROGRAM");
}
END_TEST

static void assert_handed_blocks_are_consecutive(const bool *handed)
{
    int count = 0, runs = 0;
    for (int i = 0; i < RESTLESS_HANDED_SIZES; i++) {
        count += handed[i];
        runs += handed[i] && !handed[(i + 1) % RESTLESS_HANDED_SIZES];
    }
    ck_assert_msg(count <= 4 && runs == 1, "%d handed blocks in %d runs", count, runs);
}

static void assert_one_instant(pid_t pid)
{
    const struct vms_test_heap *heap = vms_test_capture(pid);
    bool handed[RESTLESS_HANDED_SIZES] = {0};
    unsigned rings[16] = {0}, overlaps = 0, whole_rings = 0;
    uint64_t end = 0;
    ck_assert_uint_le(heap->threads.count, VMS_COUNT(rings));
    VMS_EACH(block, &heap->blocks) {
        const char *function = vms_test_frame(heap, block, 0)->function;
        overlaps += block->address < end;
        end = block->address + block->size;
        rings[block->thread] += vms_text_equal(function, "ring_block");
        if (vms_text_equal(function, "handed_block"))
            handed[block->size - RESTLESS_SMALLEST_HANDED] = true;
    }
    for (size_t thread = 0; thread < VMS_COUNT(rings); thread++)
        whole_rings += rings[thread] == RESTLESS_RING || rings[thread] == RESTLESS_RING + 1;
    ck_assert_uint_eq(whole_rings, 2);
    /* macOS reports a realloc only afterwards, when another thread may have its old memory already. */
    if (!vms_text_equal(vms_os_name, "macOS")) {
        ck_assert_uint_eq(overlaps, 0);
        ck_assert_uint_eq(vms_test_share(heap, "resized_block").blocks, RESTLESS_RING);
    }
    ck_assert_uint_eq(vms_test_share(heap, "ballast_block").blocks, RESTLESS_BALLAST);
    assert_handed_blocks_are_consecutive(handed);
}

START_TEST(two_readers_at_once_each_see_a_state_that_the_heap_had)
{
    enum { SNAPSHOTS = 4 };
    /* In one arena, an address that one thread frees is soon another's. */
    setenv("MALLOC_ARENA_MAX", "1", 1);
    struct vms_test_process *program = RECORD(TARGET("restless"));
    pid_t other = check_fork();
    for (int i = 0; i < SNAPSHOTS; i++)
        assert_one_instant(program->pid);
    if (other == 0)
        _exit(EXIT_SUCCESS);
    int status;
    ck_assert(waitpid(other, &status, 0) == other && status == 0);
    vms_test_send(program, "g");
    vms_test_await(program, "still running");
}
END_TEST

START_TEST(a_program_stopped_at_any_point_can_be_read)
{
    struct vms_test_process *program = RECORD(TARGET("restless"));
    for (int i = 0; i < 3; i++) {
        ck_assert(kill(program->pid, SIGSTOP) == 0 && waitpid(program->pid, NULL, WUNTRACED) == program->pid);
        const struct vms_test_heap *heap = vms_test_capture(program->pid);
        ck_assert_uint_eq(vms_test_share(heap, "ballast_block").blocks, RESTLESS_BALLAST);
        ck_assert_int_eq(kill(program->pid, SIGCONT), 0);
    }
}
END_TEST

VMS_SUITE(bytes_and_blocks_are_exact_for_each_function, blocks_grow_older, a_300_frame_stack_is_whole,
          an_unrecorded_process_says_how_to_record_it, two_readers_at_once_each_see_a_state_that_the_heap_had,
          a_program_stopped_at_any_point_can_be_read)
