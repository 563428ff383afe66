/* The heap of a process that is not recorded. */
#include <inttypes.h>
#include <signal.h>

#include "common/base/map.h"
#include "tests/support/holder.h"
#include "tests/support/linux/recording.h"

#define KNOWN_HEAP TARGET("linux/known_heap")

/* The objects, the C++ runtime's reserve, a table for each thread, and on glibc 2.42 the first thread's cache if that
 * is off. */
enum { MOST_UNLISTED = 38 + 1 + 3 + 1 };

struct comparison {
    const struct vms_test_heap *heap;
    uint64_t live, absent, used_bytes, system_bytes;
};

static struct comparison compare_with_own_list(const char *program, const char *variant)
{
    struct comparison result = {.heap = vms_test_capture(vms_test_ready(START(program, variant))->pid)};
    VMS_SCOPED(vms_map_deinit) struct vms_map sizes = {0};
    uint64_t end = 0;
    VMS_EACH(block, &result.heap->blocks) {
        if (block->address < end)
            ck_abort_msg("the block at %" PRIx64 " overlaps the one before", block->address);
        end = block->address + block->size;
        *vms_map_at(&sizes, block->address) = block->size;
    }
    /* A freed address may have been given out again. */
    VMS_SCOPED(vms_map_deinit) struct vms_map expected = {0};
    VMS_AUTO_VEC VMS_VEC(uint64_t) freed = {0};
    char *rest = NULL;
    for (char *line = strtok_r(vms_test_read_file("blocks", NULL), "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        char *after;
        uint64_t first = strtoull(line + strlen("live"), &after, 10), second = strtoull(after, NULL, 10);
        if (*line == 'u') {
            result.used_bytes = first;
            result.system_bytes = second;
        } else if (*line == 'f') {
            vms_vec_push(&freed, first);
        } else {
            *vms_map_at(&expected, first) = second;
            result.live++;
            result.absent += vms_map_get(&sizes, first) != second;
        }
    }
    ck_assert_uint_gt(freed.count, 1000);
    VMS_EACH(address, &freed) {
        if (vms_map_get(&sizes, *address) && !vms_map_get(&expected, *address))
            ck_abort_msg("the freed block at %" PRIx64 " is listed", *address);
    }
    ck_assert_uint_le(result.heap->blocks.count, result.live + MOST_UNLISTED);
    ck_assert_str_eq(result.heap->totals.source, "glibc");
    return result;
}

START_TEST(every_live_block_is_found_and_no_freed_one)
{
    struct comparison result = compare_with_own_list(KNOWN_HEAP, "large");
    ck_assert_uint_gt(result.live, 5000);
    ck_assert_uint_eq(result.absent, 0);
    ASSERT_LACKS(result.heap->missing, "blocks:");
    ASSERT_CONTAINS(result.heap->missing, "stacks: the process is not recorded");
    /* The overhead leaves out the untouched pages at the top of each arena. */
    ck_assert_uint_le(result.heap->totals.bytes + result.heap->totals.extra_bytes, result.system_bytes);
    ck_assert_uint_gt(result.heap->totals.bytes + result.heap->totals.extra_bytes, result.system_bytes / 100 * 98);
}
END_TEST

/* mallinfo2 counts cached chunks, headers, the arenas' records and the padding of aligned mappings as in use. */
START_TEST(the_total_agrees_with_mallinfo2)
{
    setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", 1);
    struct comparison result = compare_with_own_list(KNOWN_HEAP, "plain");
    uint64_t bytes = 0, aligned_mappings = 0, page = (uint64_t)getpagesize();
    VMS_EACH(block, &result.heap->blocks) {
        bool is_mapped = block->size >= 400000;
        bytes += is_mapped ? (block->size + 16 + page - 1) / page * page : block->size + 8;
        aligned_mappings += is_mapped && block->address % (1 << 16) == 0;
    }
    ck_assert_uint_eq(result.absent, 0);
    ck_assert_uint_le(bytes, result.used_bytes);
    ck_assert_uint_le(result.used_bytes - bytes, 3 * 4096 + aligned_mappings * (1 << 16));
}
END_TEST

START_TEST(the_walk_goes_on_beyond_what_the_program_took_with_sbrk)
{
    struct comparison result = compare_with_own_list(KNOWN_HEAP, "sbrk");
    ck_assert_uint_eq(result.absent, 0);
    ASSERT_LACKS(result.heap->missing, "blocks:");
}
END_TEST

START_TEST(a_smashed_header_costs_only_its_neighbours_and_is_reported)
{
    struct comparison result = compare_with_own_list(KNOWN_HEAP, "smashed");
    ck_assert_uint_eq(result.absent, 0);
    ASSERT_CONTAINS(result.heap->missing, "could not be walked");
}
END_TEST

static uint64_t count_of(json_t *rows, const char *name)
{
    json_t *row = vms_test_find(rows, "key", name);
    ck_assert_msg(row, "no class %s", name);
    return vms_test_number(row, "blocks");
}

static void check_classes(struct vms_test_process *program)
{
    RUN_OK(VMCLIENT, "take", FORMAT("%d", vms_test_ready(program)->pid), "--no-store", "-o", "now.vmsnap");
    json_t *rows = CLIENT_JSON("top", "./now.vmsnap", "--by", "class");
    ck_assert_uint_eq(count_of(rows, "shapes::Circle"), 30);
    ck_assert_uint_eq(count_of(rows, "shapes::Box<int>"), 5);
    ck_assert_uint_eq(count_of(rows, "(anonymous namespace)::Hidden"), 1);
    ck_assert_uint_eq(count_of(rows, "std::bad_alloc"), 1);
    ck_assert_uint_eq(json_array_size(rows), 5);
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("blocks", "./now.vmsnap", "--class", "Box")), 5);
}

START_TEST(classes_are_named_even_without_symbols_or_without_type_information)
{
    RUN_OK("strip", "-o", "stripped", KNOWN_HEAP);
    check_classes(START("./stripped"));
    check_classes(START(TARGET("linux/known_heap-no-rtti")));
    check_classes(START(VMAGENT, "run", KNOWN_HEAP));
}
END_TEST

START_TEST(a_static_c_program_has_sizes_contents_and_no_classes)
{
    struct vms_test_process *program = vms_test_ready(START(TARGET("linux/parts/static")));
    RUN_OK(VMCLIENT, "take", FORMAT("%d", program->pid), "--with-contents", "--name", "now");
    json_t *largest = CLIENT_JSON("blocks", "now", "--largest", "--limit", "1", "--contents");
    ck_assert_uint_ge(vms_test_number(largest, "0.size"), HOLDER_LARGE_SIZE);
    ck_assert_int_eq(
        strncmp(vms_test_text(largest, "0.contents"), FORMAT("%02x%02x", holder_byte(0), holder_byte(1)), 4), 0);
    ck_assert_uint_ge(vms_test_number(CLIENT_JSON("top", "now", "--by", "size"), "1.blocks"), HOLDER_SMALL_BLOCKS);
    ck_assert_ptr_null(vms_test_text(CLIENT_JSON("top", "now", "--by", "class"), "0.key"));
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("blocks", "now", "--class", "Any")), 0);
}
END_TEST

START_TEST(another_allocator_gives_a_missing_entry_and_no_guess)
{
    SKIP_UNLESS(vms_test_has_library(JEMALLOC) && vms_test_has_library(MIMALLOC), "jemalloc or mimalloc is missing");
    const char *const libraries[] = {JEMALLOC, MIMALLOC};
    for (size_t i = 0; i < VMS_COUNT(libraries); i++) {
        pid_t pid = vms_test_ready(START("env", FORMAT("LD_PRELOAD=%s", libraries[i]), TARGET("holder")))->pid;
        const struct vms_test_heap *heap = vms_test_capture(pid);
        ck_assert_uint_eq(heap->blocks.count, 0);
        ck_assert_str_eq(heap->totals.source, "");
        ASSERT_CONTAINS(heap->missing, FORMAT("it allocates with %s", libraries[i]));
    }
}
END_TEST

START_TEST(a_heap_that_changes_is_walked_without_stopping_it)
{
    pid_t pid = vms_test_ready(START(TARGET("linux/leaker"), "busy"))->pid;
    for (int i = 0; i < 10; i++) {
        const struct vms_test_heap *heap = vms_test_capture(pid);
        ck_assert_str_eq(heap->totals.source, "glibc");
        ck_assert(!heap->totals.has_paused_ns);
        ck_assert_uint_lt(heap->totals.bytes, 4 << 20);
    }
}
END_TEST

#define BATCHES TARGET("linux/batches")
#define CHANGING "blocks of one instant: the heap kept changing"

/* Its two dividers, and the buffer of dprintf. */
enum { BESIDE_A_BATCH = 3 };

START_TEST(a_busy_heap_is_a_state_that_it_had_or_is_marked)
{
    static const char *const runs[][2] = {{"small", "100000"}, {"small", "300"}, {"large", "5000"}};
    for (size_t i = 0; i < VMS_COUNT(runs); i++) {
        struct vms_test_process *program = vms_test_ready(START(BATCHES, runs[i][0], runs[i][1]));
        for (int take = 0; take < 3; take++) {
            const struct vms_test_heap *heap = vms_test_capture(program->pid);
            if (heap->blocks.count > strtoul(runs[i][1], NULL, 10) + BESIDE_A_BATCH)
                ASSERT_CONTAINS(heap->missing, CHANGING);
        }
        vms_test_finish(program, SIGKILL);
    }
}
END_TEST

START_TEST(a_busy_program_that_leaves_its_heap_alone_is_not_marked)
{
    const struct vms_test_heap *heap = vms_test_capture(vms_test_ready(START(BATCHES, "computing", "10000"))->pid);
    ASSERT_LACKS(heap->missing, "blocks");
    ck_assert_uint_le(heap->blocks.count - 10000, BESIDE_A_BATCH);
}
END_TEST

START_TEST(a_search_for_leaks_gives_one_instant_of_a_busy_heap)
{
    const char *pid = vms_test_await(START(BATCHES, "small", "100000"), "ready ");
    ASSERT_LACKS(RUN_OK(VMCLIENT, "take", pid, "--find-leaks", "--name", "now"), "kept changing");
    ck_assert_uint_le(vms_test_number(CLIENT_JSON("show", "now"), "0.heap.blocks"), 100000 + BESIDE_A_BATCH);
}
END_TEST

static const char *notes_of_a_watch(const char *blocks)
{
    pid_t pid = vms_test_ready(START(TARGET("linux/odd_lives"), "many", blocks))->pid;
    struct vms_test_result watch =
        RUN(VMCLIENT, "watch", FORMAT("%d", pid), "--name", "w", "--every", "100ms", "--count", "1");
    ck_assert_int_eq(watch.status, 0);
    return watch.err;
}

/* No machine starts a worker and lists a million blocks in the 10 ms that would let it keep up. */
START_TEST(a_watch_slows_down_for_a_large_heap_and_not_for_a_small_one)
{
    NEED_TO_READ_OTHERS();
    ASSERT_LACKS(notes_of_a_watch("100000"), "to spare it");
    ASSERT_CONTAINS(notes_of_a_watch("1000000"), "to spare it");
}
END_TEST

VMS_SUITE(a_watch_slows_down_for_a_large_heap_and_not_for_a_small_one, every_live_block_is_found_and_no_freed_one,
          the_total_agrees_with_mallinfo2, the_walk_goes_on_beyond_what_the_program_took_with_sbrk,
          a_smashed_header_costs_only_its_neighbours_and_is_reported,
          classes_are_named_even_without_symbols_or_without_type_information,
          a_static_c_program_has_sizes_contents_and_no_classes, another_allocator_gives_a_missing_entry_and_no_guess,
          a_heap_that_changes_is_walked_without_stopping_it, a_busy_heap_is_a_state_that_it_had_or_is_marked,
          a_busy_program_that_leaves_its_heap_alone_is_not_marked, a_search_for_leaks_gives_one_instant_of_a_busy_heap)
