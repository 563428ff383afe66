/* What differs between versions of glibc. `make test-newest-libc` and `make test-distros` run this on others. */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <signal.h>

#include "agent/worker/process.h"
#include "tests/support/kept.h"
#include "tests/support/linux/layout.h"
#include "tests/support/recording.h"
#include "tests/targets/linux/arenas.h"

#define ARENAS TARGET("linux/arenas")

enum { ALL_THREADS = 2 * ARENAS_THREADS, LOST_BLOCKS = ALL_THREADS + 1, MOST_FOR_A_THREADS_TABLE = 400 };

struct pair {
    uint64_t first, second;
};

/* From the line with that index among those that start with the word. */
static struct pair said(const struct vms_test_process *program, const char *word, size_t index)
{
    char *at = vms_test_read_file(program->out_path, NULL);
    for (size_t i = 0; i <= index; i++, at += strlen(word))
        ck_assert_ptr_nonnull(at = strstr(at, word));
    uint64_t first = strtoull(at, &at, 10);
    return (struct pair){first, strtoull(at, NULL, 10)};
}

static struct vms_test_kept *captured(const struct vms_test_process *program)
{
    struct vms_error err = {0};
    struct vms_test_kept *kept = vms_test_keep();
    vms_test_forgo_system_debug_files();
    ASSERT_OK(
        vms_capture_process(vms_test_listed(program->pid), &(struct vms_capture_options){0}, kept->builder, &err));
    vms_test_kept_end(kept);
    return kept;
}

/* Beside the program's blocks, the loader has a table of thread-local storage for each thread. */
START_TEST(the_walk_of_a_threaded_program_is_exact)
{
    struct vms_test_process *program = vms_test_ready(START(ARENAS, "threads"));
    const struct vms_test_heap *heap = vms_test_capture(program->pid);
    struct pair kept = said(program, "kept", 0);
    ASSERT_LACKS(heap->missing, "blocks");
    ck_assert_uint_eq(heap->blocks.count, kept.first + LOST_BLOCKS + ALL_THREADS);
    ck_assert_uint_le(heap->totals.bytes - kept.second - LOST_BLOCKS * ARENAS_LOST_SIZE,
                      ALL_THREADS * MOST_FOR_A_THREADS_TABLE);
}
END_TEST

START_TEST(the_empty_caches_of_threads_that_share_an_arena_are_no_blocks)
{
    struct vms_test_process *program = vms_test_ready(START(ARENAS, "one_arena"));
    const struct vms_test_heap *heap = vms_test_capture(program->pid);
    ck_assert_uint_eq(heap->blocks.count, 2 * ARENAS_THREADS); /* each thread's block and table */
    size_t found = 0;
    VMS_EACH(block, &heap->blocks)
        found += found < ARENAS_THREADS && block->address == said(program, "block", found).first;
    ck_assert_uint_eq(found, ARENAS_THREADS);
}
END_TEST

START_TEST(what_each_thread_has_lost_is_found_whether_it_waits_or_has_ended)
{
    vms_test_forgo_system_debug_files();
    for (int recorded = 0; recorded < 2; recorded++) {
        struct vms_test_process *program =
            recorded ? START(VMAGENT, "run", ARENAS, "threads") : START(ARENAS, "threads");
        RUN_OK(VMCLIENT, "take", vms_test_await(program, "ready "), "--find-leaks", "--no-store", "-o", "now.vmsnap");
        const char *table = RUN_OK(VMCLIENT, "leaks", "./now.vmsnap");
        ASSERT_LACKS(table, "some pointers");
        ASSERT_LACKS(table, "some leaks");
        json_t *lost = CLIENT_JSON("blocks", "./now.vmsnap", "--lost");
        ck_assert_uint_eq(json_array_size(lost), LOST_BLOCKS);
        for (size_t i = 0; i < LOST_BLOCKS; i++)
            ck_assert_uint_le(vms_test_number(json_array_get(lost, i), "size") - ARENAS_LOST_SIZE, 16);
        vms_test_finish(program, SIGKILL);
    }
}
END_TEST

START_TEST(a_program_with_only_large_blocks_has_a_heap)
{
    struct vms_test_process *program = vms_test_ready(START(ARENAS, "large"));
    const struct vms_test_heap *heap = vms_test_capture(program->pid);
    ASSERT_LACKS(heap->missing, "blocks");
    ck_assert_uint_eq(heap->blocks.count, ARENAS_LARGE_BLOCKS);
    ck_assert_uint_eq(heap->totals.bytes, said(program, "kept", 0).second);
}
END_TEST

static const Vms__Region *assert_is_guarded_stack(const struct vms_test_kept *kept, uint64_t address)
{
    const Vms__Region *stack = vms_test_kept_region(kept, address);
    const Vms__Region *guard = vms_test_kept_region(kept, stack->start - 1);
    ck_assert_str_eq(stack->type, "thread stack");
    ck_assert_str_eq(guard->type, "stack guard");
    ck_assert_str_eq(guard->protection, "---");
    ck_assert_uint_eq(guard->resident + guard->swapped, 0);
    return stack;
}

START_TEST(each_thread_has_a_stack_and_an_arena_among_the_regions)
{
    struct vms_test_process *program = vms_test_ready(START(ARENAS, "threads"));
    const struct vms_test_kept *kept = captured(program);
    for (size_t i = 0; i < ARENAS_THREADS; i++) {
        struct pair thread = said(program, "thread", i);
        const Vms__Region *stack = assert_is_guarded_stack(kept, thread.first);
        ck_assert_uint_lt(stack->start + stack->size - thread.first, 64 << 10);
        ck_assert_uint_ge(stack->resident + stack->swapped, (i + 1) * ARENAS_STACK_USE);
        const Vms__Region *arena = vms_test_kept_region(kept, thread.second);
        const Vms__Region *reserve = vms_test_kept_region(kept, arena->start + arena->size);
        ck_assert_str_eq(arena->type, "malloc arena");
        ck_assert_str_eq(reserve->type, "malloc arena reserve");
        ck_assert_uint_eq(arena->size + reserve->size, 64 << 20);
    }
}
END_TEST

START_TEST(stacks_in_one_mapping_are_split_at_their_guards)
{
    struct vms_test_process *program = vms_test_ready(START(ARENAS, "merged_stacks"));
    const struct vms_test_kept *kept = captured(program);
    for (size_t i = 0; i < ARENAS_THREADS; i++) {
        struct pair made = said(program, "stack", i);
        const Vms__Region *stack = assert_is_guarded_stack(kept, made.first);
        ck_assert_uint_eq(stack->start, made.first);
        ck_assert_uint_eq(stack->size, made.second);
        ck_assert_uint_eq(stack->dirty + stack->swapped, (i + 1) * ARENAS_STACK_USE);
    }
}
END_TEST

START_TEST(an_arena_is_split_from_the_memory_below_it)
{
    struct vms_test_process *program = vms_test_ready(START(ARENAS, "neighbour"));
    const struct vms_test_kept *kept = captured(program);
    uint64_t heap = said(program, "heap", 0).first;
    const Vms__Region *arena = vms_test_kept_region(kept, heap), *below = vms_test_kept_region(kept, heap - 1);
    ck_assert_str_eq(arena->type, "malloc arena");
    ck_assert_uint_eq(arena->start, heap);
    ck_assert_uint_eq(arena->dirty + arena->swapped, (uint64_t)getpagesize());
    ck_assert_str_eq(below->type, "anonymous");
    ck_assert_uint_eq(below->dirty + below->swapped, ARENAS_NEIGHBOUR_SIZE / 2);
}
END_TEST

/* Into the scratch folder, with that version in its banner. */
static void copy_glibc_as(const char *version)
{
    Dl_info library;
    size_t size;
    ck_assert(dladdr((void *)gnu_get_libc_version, &library));
    char *bytes = vms_test_read_file(library.dli_fname, &size);
    const char *banner = FORMAT("release version %s", gnu_get_libc_version());
    char *found = memmem(bytes, size, banner, strlen(banner));
    ck_assert_ptr_nonnull(found);
    memcpy(found + strlen("release version "), version, sizeof "2.NN" - 1);
    vms_test_write_file("libc.so.6", bytes, size);
}

static const struct vms_test_heap *heap_of(const char *scene)
{
    const char *path = FORMAT("LD_LIBRARY_PATH=%s", vms_test_path("."));
    return vms_test_capture(vms_test_ready(START("env", path, ARENAS, scene))->pid);
}

START_TEST(a_future_glibc_is_walked_if_all_of_it_fits_and_else_refused_with_the_reason)
{
    static const char *const refusals[][2] = {
        {"other_arena", "its arenas have no known layout"},
        {"other_cache", "it has no thread cache of a known layout"},
        {"other_links", "its lists of free chunks are not linked and counted in a known way"},
        {"other_mappings", "its chunks do not add up to what it holds"},
    };
    copy_glibc_as("2.99");
    ck_assert_str_eq(heap_of("threads")->totals.source, "glibc");
    for (size_t i = 0; i < VMS_COUNT(refusals); i++) {
        const struct vms_test_heap *heap = heap_of(refusals[i][0]);
        ASSERT_CONTAINS(heap->missing, "glibc 2.99 is newer than the walk");
        ASSERT_CONTAINS(heap->missing, refusals[i][1]);
        ASSERT_CONTAINS(heap->missing, "vmagent run");
        ck_assert_uint_eq(heap->blocks.count, 0);
    }
}
END_TEST

START_TEST(in_a_known_glibc_the_same_is_damage_and_is_marked)
{
    copy_glibc_as("2.43");
    ASSERT_CONTAINS(heap_of("other_cache")->missing, "freed blocks: glibc's thread caches were not found");
    ASSERT_CONTAINS(heap_of("other_links")->missing, "freed blocks: a list of free chunks is corrupt");
    ASSERT_CONTAINS(heap_of("other_mappings")->missing, "could not be walked");
}
END_TEST

VMS_SUITE(the_walk_of_a_threaded_program_is_exact, the_empty_caches_of_threads_that_share_an_arena_are_no_blocks,
          what_each_thread_has_lost_is_found_whether_it_waits_or_has_ended, a_program_with_only_large_blocks_has_a_heap,
          each_thread_has_a_stack_and_an_arena_among_the_regions, stacks_in_one_mapping_are_split_at_their_guards,
          an_arena_is_split_from_the_memory_below_it,
          a_future_glibc_is_walked_if_all_of_it_fits_and_else_refused_with_the_reason,
          in_a_known_glibc_the_same_is_damage_and_is_marked)
