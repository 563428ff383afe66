/* Every way into the allocator, from every kind of stack. */
#include <sys/stat.h>

#include "agent/recorder/abi/table.h"
#include "common/base/text.h"
#include "tests/support/linux/recording.h"

#define PART(name) TARGET("linux/parts/" name)

static void assert_entry_points_are_seen(const char *allocator, const char *smallest_block)
{
    static const struct {
        const char *function;
        uint64_t size;
    } expected[] = {
        {"via_malloc", 101},         {"via_empty_malloc", 0},        {"via_calloc", 102},
        {"via_realloc", 100003},     {"via_shrinking_realloc", 4},   {"via_reallocarray", 105},
        {"via_aligned_alloc", 128},  {"via_memalign", 107},          {"via_valloc", 108},
        {"via_posix_memalign", 109}, {"kept_by_failed_realloc", 60},
    };
    struct vms_test_process *program = vms_test_record_with(allocator, TARGET("linux/entry_points"), NULL);
    ck_assert_str_eq(vms_test_await(program, "usable "), smallest_block);
    const struct vms_test_heap *heap = vms_test_capture(program->pid);
    for (size_t i = 0; i < VMS_COUNT(expected); i++)
        ASSERT_HOLDS(heap, expected[i].function, 1, expected[i].size);
    ASSERT_HOLDS(heap, "then_released", 0, 0);
    size_t extensions = vms_text_equal(allocator, JEMALLOC);
    ASSERT_HOLDS(heap, "via_mallocx", extensions, extensions * 110);
    ASSERT_HOLDS(heap, "via_rallocx", extensions, extensions * 111);
}

static void assert_operators_are_seen(const struct vms_test_process *program)
{
    const struct vms_test_heap *heap = vms_test_capture(program->pid);
    ASSERT_HOLDS(heap, "shop::single()", 1, 201);
    ASSERT_HOLDS(heap, "shop::array()", 1, 202);
    ASSERT_HOLDS(heap, "shop::quiet()", 1, 201);
    ASSERT_HOLDS(heap, "shop::quiet_array()", 1, 204);
    ASSERT_HOLDS(heap, "shop::aligned()", 1, 256);
    ASSERT_HOLDS(heap, "shop::aligned_array()", 1, 512);
    ASSERT_HOLDS(heap, "shop::quiet_aligned()", 1, 256);
    ASSERT_HOLDS(heap, "shop::after_exception()", 1, 201);
    ASSERT_HOLDS(heap, "shop::then_deleted()", 0, 0);
    ASSERT_CONTAINS(vms_test_stack_of(heap, "shop::inner(int)"), "shop::inner(int);shop::outer(int);use_operators;");
    ck_assert(vms_test_frame(heap, vms_test_share(heap, "shop::inner(int)").first, 0)->inlined);
}

START_TEST(every_entry_point_of_glibc_is_seen)
{
    assert_entry_points_are_seen("", "24");
    assert_operators_are_seen(RECORD(TARGET("linux/operators")));
}
END_TEST

START_TEST(every_entry_point_of_jemalloc_is_seen)
{
    SKIP_UNLESS(vms_test_has_library(JEMALLOC), "jemalloc is not installed");
    assert_entry_points_are_seen(JEMALLOC, "8");
    assert_operators_are_seen(vms_test_record_with(JEMALLOC, TARGET("linux/operators"), NULL));
}
END_TEST

START_TEST(every_entry_point_of_mimalloc_is_seen)
{
    SKIP_UNLESS(vms_test_has_library(MIMALLOC), "mimalloc is not installed");
    assert_entry_points_are_seen(MIMALLOC, "8");
    /* Built as C, it aborts where it should throw. */
    assert_operators_are_seen(vms_test_record_with(MIMALLOC, TARGET("linux/operators"), "without-failure"));
}
END_TEST

START_TEST(cxx_in_a_plugin_of_a_c_program_is_seen)
{
    assert_operators_are_seen(RECORD(TARGET("linux/odd_stacks"), "late-cxx", PART("operators.so")));
}
END_TEST

START_TEST(a_malloc_built_into_the_program_is_not_taken_for_an_empty_heap)
{
    const struct vms_test_heap *heap = vms_test_capture(RECORD(PART("own_malloc"))->pid);
    ck_assert_str_ne(heap->totals.source, "recorder");
    ASSERT_CONTAINS(heap->missing, "its own malloc");
}
END_TEST

START_TEST(a_renamed_thread_gets_a_new_entry)
{
    struct vms_test_process *program = RECORD(TARGET("linux/odd_stacks"), "renamed");
    const struct vms_test_heap *heap = vms_test_capture(program->pid);
    const Vms__Thread *first = &heap->threads.items[vms_test_share(heap, "as_first").first->thread];
    const Vms__Thread *second = &heap->threads.items[vms_test_share(heap, "as_second").first->thread];
    const Vms__Thread *third = &heap->threads.items[vms_test_share(heap, "as_third").first->thread];
    ck_assert_str_eq(first->name, "first");
    ck_assert_str_eq(second->name, "second");
    ck_assert_str_eq(third->name, "third");
    ck_assert(first->id == second->id && first->id == third->id && first->id != (uint64_t)program->pid);
}
END_TEST

START_TEST(thousands_of_frames_are_kept_and_a_cut_is_reported)
{
    const struct vms_test_heap *heap = vms_test_capture(RECORD(TARGET("linux/odd_stacks"), "deep", "8000")->pid);
    ck_assert_str_eq(vms_test_frame(heap, vms_test_share(heap, "at_the_bottom").first, 8001)->function, "deep");
    ASSERT_LACKS(heap->missing, "cut");

    heap = vms_test_capture(RECORD(TARGET("linux/odd_stacks"), "deep", "9000")->pid);
    const struct vms_block *block = vms_test_share(heap, "at_the_bottom").first;
    ck_assert_str_eq(vms_test_frame(heap, block, VMS_TABLE_DEEPEST_STACK - 1)->function, "recurse");
    ck_assert_str_eq(vms_test_frame(heap, block, VMS_TABLE_DEEPEST_STACK)->function, "[deeper frames cut]");
    ASSERT_CONTAINS(heap->missing, "some were cut");
}
END_TEST

static const struct vms_test_heap *assert_unusual_stacks_are_walked(const char *vmagent)
{
    struct vms_test_process *program = vms_test_ready(START(vmagent, "run", TARGET("linux/odd_stacks"), "unusual"));
    const struct vms_test_heap *heap = vms_test_capture(program->pid);
    ASSERT_CONTAINS(vms_test_stack_of(heap, "in_handler"), "in_handler;handler;");
    ASSERT_CONTAINS(vms_test_stack_of(heap, "in_handler"), ";interrupted;unusual;");
    ASSERT_CONTAINS(vms_test_stack_of(heap, "in_coroutine"), "in_coroutine;coroutine;");
    ASSERT_CONTAINS(vms_test_stack_of(heap, "in_realigned"), "in_realigned;realigned;unusual;");
    ASSERT_CONTAINS(vms_test_stack_of(heap, "after_jump"), "after_jump;unusual;");
    ASSERT_CONTAINS(vms_test_stack_of(heap, "after_jump"), ";main;");
    ASSERT_HOLDS(heap, "under_generated_code", 1, 16);
    return heap;
}

START_TEST(signals_coroutines_jumps_and_generated_code_do_no_harm)
{
    const struct vms_test_heap *heap = assert_unusual_stacks_are_walked(VMAGENT);
    ASSERT_CONTAINS(vms_test_stack_of(heap, "under_framed_code"), ";call_through_framed_code;unusual;");
}
END_TEST

START_TEST(the_portable_unwinder_walks_the_same_stacks)
{
    RUN_OK("mkdir", "-p", "bin", "lib/vmsnap");
    RUN_OK("cp", VMAGENT, "bin");
    RUN_OK("cp", FORMAT("%s/tests/portable/libvmsnap-recorder.so", VMS_BUILD_DIR), "lib/vmsnap");
    assert_unusual_stacks_are_walked("bin/vmagent");
    assert_operators_are_seen(vms_test_ready(START("bin/vmagent", "run", TARGET("linux/operators"))));
}
END_TEST

START_TEST(stacks_resolve_against_the_images_loaded_when_they_were_taken)
{
    RUN_OK("cp", PART("first.so"), ".");
    struct vms_test_process *program = RECORD(TARGET("linux/odd_stacks"), "plugins", "./first.so", PART("second.so"));
    const struct vms_test_heap *heap = vms_test_capture(program->pid);
    ASSERT_HOLDS(heap, "first_block", 1, 70);
    ASSERT_HOLDS(heap, "second_block", 1, 70);
    ASSERT_CONTAINS(vms_test_stack_of(heap, "first_block"), "first_block;plugins;");
    ASSERT_CONTAINS(vms_test_stack_of(heap, "second_block"), "second_block;plugins;");
    SKIP_UNLESS(vms_text_equal(vms_test_await(program, "earlier at "), vms_test_await(program, "last at ")),
                "the loader did not reuse a library's address");
}
END_TEST

START_TEST(allocating_while_another_thread_holds_the_loaders_lock_does_not_hang)
{
    const struct vms_test_heap *heap = vms_test_capture(RECORD(TARGET("linux/odd_stacks"), "loader-lock")->pid);
    ASSERT_CONTAINS(vms_test_stack_of(heap, "beside_the_loader"), "beside_the_loader;allocate_meanwhile;");
}
END_TEST

START_TEST(the_library_exports_only_hooks)
{
    const char *library = FORMAT("%s/lib/vmsnap/libvmsnap-recorder.so", VMS_BUILD_DIR);
    const char *symbols = RUN_OK("nm", "-D", "--defined-only", library);
    ASSERT_CONTAINS(symbols, " malloc\n");
    ASSERT_LACKS(symbols, "vms_");
    ASSERT_LACKS(symbols, "Unwind");
}
END_TEST

VMS_SUITE(every_entry_point_of_glibc_is_seen, every_entry_point_of_jemalloc_is_seen,
          every_entry_point_of_mimalloc_is_seen, cxx_in_a_plugin_of_a_c_program_is_seen,
          a_malloc_built_into_the_program_is_not_taken_for_an_empty_heap, a_renamed_thread_gets_a_new_entry,
          thousands_of_frames_are_kept_and_a_cut_is_reported, signals_coroutines_jumps_and_generated_code_do_no_harm,
          the_portable_unwinder_walks_the_same_stacks, stacks_resolve_against_the_images_loaded_when_they_were_taken,
          allocating_while_another_thread_holds_the_loaders_lock_does_not_hang, the_library_exports_only_hooks)
