/* The table of allocators, with two small walkers of which one nests in the other. */
#include "agent/inspect/allocators/allocators.h"
#include "agent/inspect/allocators/walk.h"
#include "tests/support/buffer_target.h"
#include "tests/support/suite.h"

enum { HEAP = 0x100000, HEAP_SIZE = 0x4000, MAPPED_POOL = 0x200000, POOL_SIZE = 0x1000, SLOT = 0x400, HEADER = 16 };
/* The second block of the heap is a pool, with some room to spare. */
enum {
    SMALL = 48,
    POOL = HEAP + HEADER + SMALL + HEADER,
    POOL_BLOCK = POOL_SIZE + 32,
    LAST = POOL + POOL_BLOCK + HEADER
};
enum { POOL_MARK = 0x9001 };

static bool pools_fit = true;

static uint64_t word_at(struct vms_target *target, uint64_t address)
{
    uint64_t word = 0;
    vms_target_read(target, address, &word, sizeof word);
    return word;
}

/* Each block follows its size. */
static bool walk_list(struct vms_target *target, const struct vms_memory_map *map, struct vms_heap *heap,
                      struct vms_error *why)
{
    (void)map;
    heap->system_bytes = HEAP_SIZE;
    for (uint64_t at = HEAP, size; (size = word_at(target, at)); at += HEADER + size)
        vms_vec_push(&heap->blocks, (struct vms_heap_block){.address = at + HEADER, .size = size});
    return heap->blocks.count || vms_fail(why, VMS_ERR_NOT_FOUND, "", "its list is empty");
}

/* A pool's first slot has its mark, and each other slot is live unless it starts with 0. */
static bool walk_pools(struct vms_target *target, const struct vms_memory_map *map, struct vms_heap *heap,
                       struct vms_error *why)
{
    VMS_EACH(mapping, &map->mappings) {
        for (uint64_t pool = mapping->start; pool < mapping->end; pool += HEADER) {
            if (word_at(target, pool) != POOL_MARK)
                continue;
            heap->system_bytes += POOL_SIZE;
            vms_spans_add(&heap->arenas, pool, pool + POOL_SIZE);
            for (uint64_t at = pool + SLOT; at < pool + POOL_SIZE; at += SLOT)
                if (word_at(target, at))
                    vms_vec_push(&heap->blocks, (struct vms_heap_block){.address = at, .size = SLOT});
        }
    }
    return heap->arenas.count || vms_fail(why, VMS_ERR_NOT_FOUND, "", "it has no pool");
}

static bool check_pools(struct vms_target *target, const struct vms_heap *heap, bool is_of_one_instant,
                        struct vms_error *why)
{
    (void)target, (void)heap, (void)is_of_one_instant;
    return pools_fit || vms_fail(why, VMS_ERR_UNSUPPORTED, "", "its pools are of another version");
}

static bool has_heap(struct vms_target *target, const struct vms_memory_map *map)
{
    (void)target;
    return map->mappings.count && map->mappings.items[0].start == HEAP;
}

static const struct vms_allocator list = {.name = "list", .detect = has_heap, .walk = walk_list};
static const struct vms_allocator pools = {"pools", (const char *const[]){"libpools", NULL}, .walk = walk_pools,
                                           .check = check_pools};
static const struct vms_allocator unknown = {.name = "unknown", .libraries = (const char *const[]){"libunknown", NULL}};
static const struct vms_allocator *const allocators[] = {&list, &pools, &unknown, NULL};

static struct vms_test_buffer_target *buffer;

static void make_target(const char *library)
{
    static const uint64_t words[][2] = {
        {HEAP, SMALL},    {POOL - HEADER, POOL_BLOCK}, {LAST - HEADER, SMALL},   {POOL, POOL_MARK},
        {POOL + SLOT, 1}, {POOL + 3 * SLOT, 1},        {MAPPED_POOL, POOL_MARK}, {MAPPED_POOL + 2 * SLOT, 1}};
    buffer = vms_test_buffer_target_create();
    vms_test_add_segment(buffer, HEAP, HEAP_SIZE, VMS_TEST_READ_WRITE, "");
    vms_test_add_segment(buffer, MAPPED_POOL, POOL_SIZE, VMS_TEST_READ_WRITE, "");
    vms_test_add_segment(buffer, 0x300000, VMS_TEST_PAGE, VMS_MAP_READ | VMS_MAP_EXECUTE, library);
    for (size_t i = 0; i < VMS_COUNT(words); i++)
        *vms_test_word_at(buffer, words[i][0]) = words[i][1];
}

static bool walk_and_destroy(struct vms_heap_walk *walk, struct vms_error *why)
{
    VMS_SCOPED(vms_target_release) struct vms_target *target = &buffer->target;
    return vms_heap_walk_run(walk, allocators, target, VMS_CURRENT_MAP, why) &&
           vms_heap_walk_join(walk, target, true, why);
}

static void assert_blocks(const struct vms_heap_walk *walk, const uint64_t *addresses)
{
    VMS_EACH(block, &walk->blocks)
        ck_assert_uint_eq(block->address, *addresses++);
    ck_assert_uint_eq(*addresses, 0);
}

static const uint64_t outer_blocks[] = {HEAP + HEADER, POOL, LAST, 0};

START_TEST(an_inner_walker_replaces_the_block_that_is_its_arena_and_no_byte_counts_twice)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_heap_walk_deinit) struct vms_heap_walk walk = {0};
    make_target("/lib/libpools.so.1");
    ASSERT_OK(walk_and_destroy(&walk, &err));
    assert_blocks(&walk,
                  (const uint64_t[]){HEAP + HEADER, POOL + SLOT, POOL + 3 * SLOT, LAST, MAPPED_POOL + 2 * SLOT, 0});
    ck_assert_uint_eq(walk.parts.count, 2);
    ck_assert_uint_eq(walk.parts.items[0].heap.system_bytes, HEAP_SIZE - POOL_SIZE);
    ck_assert_uint_eq(walk.parts.items[1].heap.system_bytes, POOL_SIZE + POOL_SIZE);
}
END_TEST

START_TEST(a_walker_that_is_not_detected_does_not_run)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_heap_walk_deinit) struct vms_heap_walk walk = {0};
    make_target("/lib/libm.so.6");
    ASSERT_OK(walk_and_destroy(&walk, &err));
    assert_blocks(&walk, outer_blocks);
    ck_assert_uint_eq(walk.parts.count, 1);
}
END_TEST

START_TEST(an_inner_walk_that_fails_its_check_leaves_the_outer_blocks)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_heap_walk_deinit) struct vms_heap_walk walk = {0};
    make_target("/lib/libpools.so.1");
    pools_fit = false;
    ASSERT_OK(walk_and_destroy(&walk, &err));
    pools_fit = true;
    assert_blocks(&walk, outer_blocks);
    ck_assert_uint_eq(walk.parts.items[0].heap.system_bytes, HEAP_SIZE);
    ck_assert(vms_walk_part_is_left_out(&walk.parts.items[1]));
    ck_assert_str_eq(walk.parts.items[1].why.message, "its pools are of another version");
}
END_TEST

START_TEST(without_any_heap_the_reason_is_the_library_that_has_no_walker)
{
    static const char *const cases[][2] = {
        {"/lib/libunknown.so", "it allocates with libunknown.so, and only list's or pools's heap can be walked"},
        {"/lib/libm.so.6", "its list is empty"},
    };
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        struct vms_error err = {0};
        VMS_SCOPED(vms_heap_walk_deinit) struct vms_heap_walk walk = {0};
        make_target(cases[i][0]);
        *vms_test_word_at(buffer, HEAP) = 0;
        ck_assert(!walk_and_destroy(&walk, &err));
        ck_assert_str_eq(err.message, cases[i][1]);
    }
}
END_TEST

START_TEST(libraries_are_known_by_the_start_of_their_file_names)
{
    ck_assert_str_eq(vms_allocator_of_library("/usr/lib/libtbbmalloc.so.2 (deleted)")->name, "tbbmalloc");
    ck_assert_ptr_null(vms_allocator_of_library("/opt/libjemalloc/libm.so.6"));
    ck_assert(vms_is_c_library("/lib/libc.so.6") && vms_is_c_library("/lib/libc-2.31.so"));
    ck_assert(!vms_is_c_library("/lib/libjemalloc.so.2") && !vms_is_c_library("/lib/libcap.so.2"));
}
END_TEST

VMS_SUITE(an_inner_walker_replaces_the_block_that_is_its_arena_and_no_byte_counts_twice,
          a_walker_that_is_not_detected_does_not_run, an_inner_walk_that_fails_its_check_leaves_the_outer_blocks,
          without_any_heap_the_reason_is_the_library_that_has_no_walker,
          libraries_are_known_by_the_start_of_their_file_names)
