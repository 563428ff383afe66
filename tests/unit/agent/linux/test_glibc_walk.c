/* The walk of glibc's heap, over a copy of a real process's memory that is then damaged. */
#include <inttypes.h>

#include "agent/capture/state.h"
#include "agent/inspect/allocators/glibc/glibc.h"
#include "agent/inspect/allocators/glibc/internal.h"
#include "agent/platform/platform.h"
#include "agent/sources/linux/sources.h"
#include "tests/support/buffer_target.h"
#include "tests/support/kept.h"
#include "tests/support/recording.h"

enum { PAGE = VMS_TEST_PAGE, SPOILED_WORDS = 40 };

struct copy {
    struct vms_target *original;
    struct vms_test_buffer_target *buffer;
    struct vms_memory_map map;
    VMS_VEC(uint64_t *) used_words;
    unsigned seed;
};

static void copy_process(struct copy *copy)
{
    struct vms_error err = {0};
    Vms__Process process = VMS__PROCESS__INIT;
    VMS_SET(&process, pid, (uint64_t)vms_test_ready(START(TARGET("linux/known_heap")))->pid);
    ASSERT_OK(vms_target_open(&process, &copy->original, &err));
    ASSERT_OK(vms_target_memory_map(copy->original, VMS_CURRENT_MAP, &copy->map, &err));
    copy->buffer = vms_test_buffer_target_create();
    struct vms_page_cursor pages = {.target = copy->original};
    VMS_EACH(mapping, &copy->map.mappings) {
        if (!(mapping->flags & VMS_MAP_WRITE))
            continue;
        struct vms_test_segment segment = vms_test_add_segment(
            copy->buffer, mapping->start, mapping->end - mapping->start, mapping->flags, mapping->name);
        for (uint64_t at = 0; at < mapping->end - mapping->start; at += PAGE) {
            segment.states[at / PAGE] = vms_page_state(&pages, mapping->start + at, mapping->end);
            if (segment.states[at / PAGE] || mapping->inode)
                vms_target_read(copy->original, mapping->start + at, segment.bytes + at, PAGE);
        }
    }
}

static void copy_deinit(struct copy *copy)
{
    vms_target_destroy(copy->original);
    vms_target_destroy(&copy->buffer->target);
    vms_memory_map_deinit(&copy->map);
    vms_vec_deinit(&copy->used_words);
}

/* Those that are not zero, on the pages that the latest walk has read, in the order in which it came to them. */
static void list_used_words(struct copy *copy)
{
    VMS_SCOPED(vms_map_deinit) struct vms_map seen = {0};
    VMS_EACH(read, &copy->buffer->reads) {
        for (uint64_t page = read->start - read->start % PAGE; page < read->end; page += PAGE) {
            uint64_t *words = (*vms_map_at(&seen, page))++ ? NULL : vms_test_word_at(copy->buffer, page);
            for (size_t i = 0; words && i < PAGE / sizeof *words; i++)
                if (words[i])
                    vms_vec_push(&copy->used_words, words + i);
        }
    }
}

/* Returns how many blocks it found. */
static size_t walk_soundly(struct copy *copy)
{
    VMS_SCOPED(vms_heap_deinit) struct vms_heap heap = {0};
    struct vms_error ignored = {0};
    uint64_t end = 0, mapped = 0;
    vms_glibc_allocator.walk(&copy->buffer->target, &copy->map, &heap, &ignored);
    VMS_EACH(block, &heap.blocks) {
        if (block->address < end || block->address % 16 || block->address + block->size <= block->address)
            ck_abort_msg("seed %u: a block of %" PRIu64 " bytes at %" PRIx64, copy->seed, block->size, block->address);
        end = block->address + block->size;
    }
    VMS_EACH(segment, &copy->buffer->segments)
        mapped += segment->mapping.inode ? 0 : segment->mapping.end - segment->mapping.start;
    if (!copy->used_words.count)
        list_used_words(copy);
    ck_assert_uint_le(vms_test_take_bytes_read(copy->buffer), 20 * mapped);
    return heap.blocks.count;
}

static uint64_t spoiled(struct copy *copy, uint64_t word)
{
    switch (rand_r(&copy->seed) % 6) {
    case 0:
        return 0;
    case 1:
        return ~word;
    case 2:
        return word ^ UINT64_C(1) << rand_r(&copy->seed) % 64;
    case 3:
        return word + 16 * (uint64_t)(rand_r(&copy->seed) % 600);
    case 4:
        return -(uint64_t)(rand_r(&copy->seed) % 64) * 16 + 1;
    default:
        return *copy->used_words.items[(size_t)rand_r(&copy->seed) % copy->used_words.count];
    }
}

static const Vms__Heap *heap_from_source(struct vms_target *target)
{
    struct vms_error why = {0};
    struct vms_test_kept *kept = vms_test_keep();
    Vms__Process process = VMS__PROCESS__INIT;
    VMS_SCOPED(vms_capture_state_deinit) struct vms_capture_state state = {0};
    struct vms_capture capture = {target, &process, kept->builder, .state = &state};
    vms_builder_process(kept->builder, &process);
    ck_assert_int_eq(vms_heap_walk_source.capture(&capture, NULL, &why), VMS_CAPTURED);
    vms_test_kept_end(kept);
    ck_assert_ptr_null(KEPT(kept, MISSING, 0));
    return KEPT(kept, HEAP, 0)->heap;
}

START_TEST(a_copy_has_the_heap_of_its_process)
{
    VMS_SCOPED(copy_deinit) struct copy copy = {0};
    copy_process(&copy);
    const Vms__Heap *original = heap_from_source(copy.original), *copied = heap_from_source(&copy.buffer->target);
    ck_assert_str_eq(copied->source, "glibc");
    ck_assert_uint_gt(copied->blocks, 5000);
    ck_assert_uint_eq(copied->blocks, original->blocks);
    ck_assert_uint_eq(copied->bytes, original->bytes);
    ck_assert_uint_eq(copied->extra_bytes, original->extra_bytes);
}
END_TEST

START_TEST(damage_anywhere_gives_ordered_blocks_for_bounded_work)
{
    VMS_SCOPED(copy_deinit) struct copy copy = {0};
    copy_process(&copy);
    size_t whole = walk_soundly(&copy), nearly_whole = 0, rounds = 60;
    ck_assert_uint_gt(whole, 5000);
    for (size_t round = 0; round < rounds; round++) {
        uint64_t *places[SPOILED_WORDS], before[SPOILED_WORDS];
        /* The allocator's own records are read first, and every other round aims at them. */
        size_t reach = round % 2 ? copy.used_words.count : VMS_MIN(copy.used_words.count, 2500);
        for (size_t i = 0; i < SPOILED_WORDS; i++) {
            places[i] = copy.used_words.items[(size_t)rand_r(&copy.seed) % reach];
            before[i] = *places[i];
            *places[i] = spoiled(&copy, before[i]);
        }
        nearly_whole += walk_soundly(&copy) > whole * 9 / 10;
        for (size_t i = SPOILED_WORDS; i--;)
            *places[i] = before[i];
    }
    ck_assert_uint_ge(nearly_whole, rounds / 4);
}
END_TEST

/* Every place in it looks like a chunk whose neighbour is far away. */
START_TEST(a_heap_of_false_headers_ends_the_walk_in_time)
{
    VMS_SCOPED(copy_deinit) struct copy copy = {0};
    copy_process(&copy);
    size_t whole = walk_soundly(&copy);
    VMS_EACH(segment, &copy.buffer->segments) {
        const struct vms_mapping *mapping = &segment->mapping;
        for (uint64_t at = mapping->start; strcmp(mapping->name, "[heap]") == 0 && at < mapping->end; at += 16)
            memcpy(vms_test_word_at(copy.buffer, at), (uint64_t[]){0, 0x10000}, 16);
    }
    ck_assert_uint_lt(walk_soundly(&copy), whole);
}
END_TEST

/* The C library's variables, the brk heap and a thread's heap, a page each. */
static const uint64_t made_addresses[] = {0x10000, 0x20000, 2 * VMS_THREAD_HEAP_SIZE};
static const char *const made_names[] = {"/lib/libc.so.6", "[heap]", ""};
static struct vms_test_buffer_target *made_target;

static uint64_t *made(uint64_t address)
{
    return vms_test_word_at(made_target, address);
}

struct arena_layout {
    uint64_t before_top, after_bins; /* in bytes */
};

/* It has one block, at `chunk` or else just after it. */
static void make_arena(uint64_t address, struct arena_layout layout, uint64_t next, uint64_t chunk)
{
    uint64_t top = address + layout.before_top, bin = top + 16;
    for (int i = 0; i < 127; i++, bin += 16)
        made(bin)[0] = made(bin)[1] = bin - 16;
    uint64_t last_fields[] = {next, 0, 1, PAGE, PAGE}, end = bin + layout.after_bins + sizeof last_fields;
    memcpy(made(bin + layout.after_bins), last_fields, sizeof last_fields);
    chunk = chunk ? chunk : end + end % 16;
    made(chunk)[1] = 32 | 1;
    *made(top) = chunk + 32;
    made(chunk + 32)[1] = (PAGE - (chunk + 32) % PAGE) | 1;
}

static void assert_walked_only_if_known(struct arena_layout layout, bool has_thread)
{
    uint64_t main_arena = made_addresses[0] + 512, second = made_addresses[2] + 48;
    made_target = vms_test_buffer_target_create();
    VMS_SCOPED(vms_target_release) struct vms_target *target = &made_target->target;
    for (size_t i = 0; i < VMS_COUNT(made_addresses); i++)
        vms_test_add_segment(made_target, made_addresses[i], PAGE, VMS_TEST_READ_WRITE, made_names[i]);
    make_arena(main_arena, layout, has_thread ? second : main_arena, made_addresses[1]);
    memcpy(made(made_addresses[2]), (uint64_t[]){second, 0, PAGE, PAGE}, 32);
    make_arena(second, layout, main_arena, 0);

    struct vms_error err = {0};
    VMS_SCOPED(vms_memory_map_deinit) struct vms_memory_map map = {0};
    VMS_SCOPED(vms_heap_deinit) struct vms_heap heap = {0};
    ASSERT_OK(vms_target_memory_map(target, VMS_CURRENT_MAP, &map, &err));
    bool is_known = (layout.before_top == 8 || layout.before_top == 96) && layout.after_bins == 16;
    if (vms_glibc_allocator.walk(target, &map, &heap, &err) != is_known ||
        (!is_known && !strstr(err.message, "no heap of")) || heap.blocks.count != (is_known ? 1U + has_thread : 0) ||
        heap.unwalked_bytes)
        ck_abort_msg("%" PRIu64 " bytes before the top and %" PRIu64 " after the bins give %zu blocks",
                     layout.before_top, layout.after_bins, heap.blocks.count);
}

/* The top is at 96 up to version 2.42, and at 8 in 2.43. */
START_TEST(of_all_ways_to_add_or_drop_an_arenas_fields_only_the_known_are_accepted)
{
    for (uint64_t before_top = 0; before_top <= 256; before_top += 8) {
        for (uint64_t after_bins = 0; after_bins <= 128; after_bins += 8) {
            assert_walked_only_if_known((struct arena_layout){before_top, after_bins}, false);
            assert_walked_only_if_known((struct arena_layout){before_top, after_bins}, true);
        }
    }
}
END_TEST

VMS_SUITE(a_copy_has_the_heap_of_its_process, of_all_ways_to_add_or_drop_an_arenas_fields_only_the_known_are_accepted,
          damage_anywhere_gives_ordered_blocks_for_bounded_work, a_heap_of_false_headers_ends_the_walk_in_time)
