/* The walk of glibc's heap, over a copy of a real process's memory that is then damaged. */
#include <inttypes.h>

#include "agent/capture/linux/heap_layout.h"
#include "agent/platform/linux/target.h"
#include "tests/support/recording.h"

enum { PAGE = 4096, SPOILED_WORDS = 40 };

struct copy {
    struct vms_allocator_view view;
    struct vms_map pages; /* from an address to its bytes, copied on first use */
    VMS_VEC(uint64_t *) used_words;
    bool notes_words;
    uint64_t bytes_read;
    unsigned seed;
};

static char *page_at(struct copy *copy, uint64_t address)
{
    uint64_t *known = vms_map_at(&copy->pages, address - address % PAGE);
    if (!*known) {
        char *bytes = vms_arena_alloc(&vms_test_arena, 1, PAGE);
        *known = vms_target_read(copy->view.target, address - address % PAGE, bytes, PAGE) ? (uintptr_t)bytes : 1;
        for (uint64_t *word = (uint64_t *)bytes; copy->notes_words && word < (uint64_t *)(bytes + PAGE); word++)
            if (*word)
                vms_vec_push(&copy->used_words, word);
    }
    return *known == 1 ? NULL : (char *)(uintptr_t)*known;
}

static size_t read_copy(void *context, uint64_t address, void *data, size_t size)
{
    struct copy *copy = context;
    size_t done = 0;
    for (const char *page; done < size && (page = page_at(copy, address + done));) {
        size_t offset = (address + done) % PAGE, part = VMS_MIN(size - done, PAGE - offset);
        memcpy((char *)data + done, page + offset, part);
        done += part;
    }
    copy->bytes_read += size;
    return done;
}

static struct vms_glibc_process copy_process(struct copy *copy)
{
    struct vms_error err = {0};
    struct vms_target *target;
    Vms__Process process = VMS__PROCESS__INIT;
    VMS_SET(&process, pid, (uint64_t)vms_test_ready(START(TARGET("linux/known_heap")))->pid);
    ASSERT_OK(vms_target_open(&process, &target, &err));
    ASSERT_OK(vms_allocator_view_read(&copy->view, target, VMS_CURRENT_MAP, &err));
    struct vms_glibc_process glibc = copy->view.glibc;
    glibc.read = read_copy; /* the view comes first in the copy, so they share a context */
    return glibc;
}

static void copy_deinit(struct copy *copy)
{
    vms_target_destroy(copy->view.target);
    vms_allocator_view_deinit(&copy->view);
    vms_map_deinit(&copy->pages);
    vms_vec_deinit(&copy->used_words);
}

/* Returns how many blocks it found. */
static size_t walk_soundly(struct copy *copy, const struct vms_glibc_process *process)
{
    VMS_SCOPED(vms_glibc_heap_deinit) struct vms_glibc_heap heap = {0};
    uint64_t end = 0, mapped = 0;
    copy->bytes_read = 0;
    vms_glibc_walk(process, &heap);
    VMS_EACH(block, &heap.blocks) {
        if (block->address < end || block->address % 16 || block->address + block->size <= block->address)
            ck_abort_msg("seed %u: a block of %" PRIu64 " bytes at %" PRIx64, copy->seed, block->size, block->address);
        end = block->address + block->size;
    }
    VMS_EACH(span, &process->anonymous)
        mapped += span->end - span->start;
    ck_assert_uint_le(copy->bytes_read, 20 * mapped);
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

START_TEST(damage_anywhere_gives_ordered_blocks_for_bounded_work)
{
    static struct copy copy = {.notes_words = true};
    struct vms_glibc_process process = copy_process(&copy);
    size_t whole = walk_soundly(&copy, &process), nearly_whole = 0, rounds = 60;
    copy.notes_words = false;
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
        nearly_whole += walk_soundly(&copy, &process) > whole * 9 / 10;
        for (size_t i = SPOILED_WORDS; i--;)
            *places[i] = before[i];
    }
    ck_assert_uint_ge(nearly_whole, rounds / 4);
    copy_deinit(&copy);
}
END_TEST

/* Every place in it looks like a chunk whose neighbour is far away. */
START_TEST(a_heap_of_false_headers_ends_the_walk_in_time)
{
    static struct copy copy;
    struct vms_glibc_process process = copy_process(&copy);
    size_t whole = walk_soundly(&copy, &process);
    for (uint64_t at = process.brk_heap.start; at < process.brk_heap.end; at += 16)
        memcpy(page_at(&copy, at) + at % PAGE, (uint64_t[]){0, 0x10000}, 16);
    ck_assert_uint_lt(walk_soundly(&copy, &process), whole);
    copy_deinit(&copy);
}
END_TEST

/* The C library's variables, the brk heap and a thread's heap, a page each. */
static const uint64_t made_addresses[] = {0x10000, 0x20000, 2 * VMS_THREAD_HEAP_SIZE};
static uint64_t made_pages[VMS_COUNT(made_addresses)][PAGE / 8];

static uint64_t *made(uint64_t address)
{
    for (size_t i = 0; i < VMS_COUNT(made_addresses); i++)
        if (address - made_addresses[i] < PAGE)
            return made_pages[i] + address % PAGE / 8;
    return NULL;
}

static size_t read_made(void *context, uint64_t address, void *data, size_t size)
{
    (void)context;
    size = made(address) ? VMS_MIN(size, PAGE - address % PAGE) : 0;
    if (size)
        memcpy(data, (char *)made(address) + address % 8, size);
    return size;
}

static uint64_t all_are_touched(void *context, uint64_t address, uint64_t end)
{
    (void)context, (void)end;
    return address;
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
    memset(made_pages, 0, sizeof made_pages);
    make_arena(main_arena, layout, has_thread ? second : main_arena, made_addresses[1]);
    memcpy(made_pages[2], (uint64_t[]){second, 0, PAGE, PAGE}, 32);
    make_arena(second, layout, main_arena, 0);

    struct vms_address_span spans[VMS_COUNT(made_addresses)];
    for (size_t i = 0; i < VMS_COUNT(spans); i++)
        spans[i] = (struct vms_address_span){made_addresses[i], made_addresses[i] + PAGE};
    struct vms_glibc_process process = {read_made,
                                        all_are_touched,
                                        .page_size = PAGE,
                                        .data = {.items = spans, .count = 1},
                                        .anonymous = {.items = spans + 1, .count = 2},
                                        .brk_heap = spans[1]};
    VMS_SCOPED(vms_glibc_heap_deinit) struct vms_glibc_heap heap = {0};
    bool is_known = (layout.before_top == 8 || layout.before_top == 96) && layout.after_bins == 16;
    if (vms_glibc_walk(&process, &heap) != (is_known ? VMS_GLIBC_WALKED : VMS_GLIBC_ABSENT) ||
        heap.blocks.count != (is_known ? 1U + has_thread : 0) || heap.unwalked_bytes)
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

VMS_SUITE(of_all_ways_to_add_or_drop_an_arenas_fields_only_the_known_are_accepted,
          damage_anywhere_gives_ordered_blocks_for_bounded_work, a_heap_of_false_headers_ends_the_walk_in_time)
