/* The walk of glibc's heap, over a small sound one that the input damages. */
#include <string.h>

#include "agent/inspect/allocators/allocators.h"
#include "agent/inspect/allocators/glibc/internal.h"
#include "agent/inspect/allocators/walk.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/buffer_target.h"

enum { PAGE = VMS_TEST_PAGE, DATA = 0, BRK, THREAD, MAPPED, PAGES, HEAP_HEADER = 48, CACHE_CHUNK = 656, RUN = 12 };
/* Each arena has a run with one block free, one in a fast bin and one in the cache. One more block is mapped. */
enum { LIVE_BLOCKS = 2 * (RUN - 3) + 1 };

static const uint64_t addresses[PAGES] = {0x10000, 0x20000, 2 * VMS_THREAD_HEAP_SIZE, 4 * VMS_THREAD_HEAP_SIZE};
static uint64_t memory[PAGES][PAGE / 8];

static uint64_t *at(uint64_t address)
{
    for (size_t page = 0; page < PAGES; page++)
        if (address - addresses[page] < PAGE)
            return memory[page] + address % PAGE / 8;
    return NULL;
}

static void fill_arena(uint64_t address, uint64_t next, uint64_t chunk, uint64_t flags)
{
    struct vms_glibc_arena *arena = (struct vms_glibc_arena *)at(address);
    *arena = (struct vms_glibc_arena){.next = next, .attached_threads = 1, .system_bytes = PAGE};
    for (size_t bin = 0; bin < VMS_BINS; bin++)
        arena->bins[bin].first = arena->bins[bin].last =
            address + offsetof(struct vms_glibc_arena, bins) + bin * sizeof *arena->bins - VMS_CHUNK_HEADER;
    uint64_t *cache = at(chunk);
    cache[1] = CACHE_CHUNK | flags;
    chunk += CACHE_CHUNK;
    for (int i = 0; i < RUN; i++, chunk += VMS_SMALLEST_CHUNK) {
        at(chunk)[0] = i == 3 ? VMS_SMALLEST_CHUNK : 0;
        at(chunk)[1] = (VMS_SMALLEST_CHUNK | flags) - (i == 3 ? VMS_CHUNK_PREVIOUS_IN_USE : 0);
    }
    arena->fast_bins[0] = chunk - 4 * VMS_SMALLEST_CHUNK;
    cache[2] = 1;
    cache[2 + 16] = chunk - 6 * VMS_SMALLEST_CHUNK + VMS_CHUNK_HEADER;
    arena->top = chunk;
    at(chunk)[1] = (PAGE - chunk % PAGE) | VMS_CHUNK_PREVIOUS_IN_USE;
}

static void fill_memory(void)
{
    uint64_t second = addresses[THREAD] + HEAP_HEADER, after_second = second + sizeof(struct vms_glibc_arena);
    memset(memory, 0, sizeof memory);
    fill_arena(addresses[DATA], second, addresses[BRK], VMS_CHUNK_PREVIOUS_IN_USE);
    memcpy(memory[THREAD], (uint64_t[]){second, 0, PAGE, PAGE}, 4 * sizeof(uint64_t));
    fill_arena(second, addresses[DATA], after_second + -after_second % VMS_CHUNK_HEADER,
               VMS_CHUNK_PREVIOUS_IN_USE | VMS_CHUNK_IN_THREAD_ARENA);
    memory[MAPPED][1] = PAGE | VMS_CHUNK_MAPPED;
}

static void run(const uint8_t *data, size_t size)
{
    static const char *const names[PAGES] = {"/lib/libc.so.6", "[heap]", "", ""};
    struct vms_test_buffer_target *buffer = vms_test_buffer_target_create();
    VMS_SCOPED(vms_target_release) struct vms_target *target = &buffer->target;
    fill_memory();
    vms_fuzz_damage(memory, sizeof memory, data, size);
    for (size_t page = 0; page < PAGES; page++)
        memcpy(vms_test_add_segment(buffer, addresses[page], PAGE, VMS_TEST_READ_WRITE, names[page]).bytes,
               memory[page], PAGE);
    VMS_SCOPED(vms_heap_walk_deinit) struct vms_heap_walk walk = {0};
    struct vms_error why = {0};
    REQUIRE(vms_heap_walk_run(&walk, vms_allocators, target, VMS_CURRENT_MAP, &why));
    REQUIRE(vms_heap_walk_join(&walk, target, true, &why) || (size && *why.message));

    REQUIRE(size || (walk.blocks.count == LIVE_BLOCKS && !walk.parts.items[0].heap.unwalked_bytes));
    REQUIRE(vms_test_take_bytes_read(buffer) < 1 << 20);
    uint64_t end = 0;
    VMS_EACH(block, &walk.blocks) {
        REQUIRE(block->address >= end && block->address + block->size > block->address);
        end = block->address + block->size;
    }
}

const struct vms_fuzz_target vms_fuzz_heap = {"heap", run, NULL};
