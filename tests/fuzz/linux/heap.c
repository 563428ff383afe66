/* The walk of glibc's heap, over a small sound one that the input damages. */
#include <string.h>

#include "agent/inspect/allocators/glibc/internal.h"
#include "tests/fuzz/fuzz.h"

enum { PAGE = 4096, DATA = 0, BRK, THREAD, MAPPED, PAGES, HEAP_HEADER = 48, CACHE_CHUNK = 656, RUN = 12 };
/* Each arena has a run with one block free, one in a fast bin and one in the cache. One more block is mapped. */
enum { LIVE_BLOCKS = 2 * (RUN - 3) + 1 };

static const uint64_t addresses[PAGES] = {0x10000, 0x20000, 2 * VMS_THREAD_HEAP_SIZE, 4 * VMS_THREAD_HEAP_SIZE};
static uint64_t memory[PAGES][PAGE / 8], bytes_read;

static uint64_t *at(uint64_t address)
{
    for (size_t page = 0; page < PAGES; page++)
        if (address - addresses[page] < PAGE)
            return memory[page] + address % PAGE / 8;
    return NULL;
}

static size_t read_memory(void *context, uint64_t address, void *data, size_t size)
{
    (void)context;
    bytes_read += size;
    if (!at(address))
        return 0;
    size = VMS_MIN(size, PAGE - address % PAGE);
    memcpy(data, (char *)at(address) + address % 8, size);
    return size;
}

static uint64_t next_touched(void *context, uint64_t address, uint64_t end)
{
    (void)context, (void)end;
    return address;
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
    struct vms_address_span spans[PAGES];
    for (size_t page = 0; page < PAGES; page++)
        spans[page] = (struct vms_address_span){addresses[page], addresses[page] + PAGE};
    struct vms_glibc_process process = {read_memory,
                                        next_touched,
                                        .page_size = PAGE,
                                        .data = {.items = spans, .count = 1},
                                        .anonymous = {.items = spans + BRK, .count = PAGES - BRK},
                                        .brk_heap = spans[BRK]};
    fill_memory();
    vms_fuzz_damage(memory, sizeof memory, data, size);
    bytes_read = 0;
    VMS_SCOPED(vms_glibc_heap_deinit) struct vms_glibc_heap heap = {0};
    vms_glibc_walk(&process, &heap);

    REQUIRE(size || (heap.blocks.count == LIVE_BLOCKS && !heap.unwalked_bytes));
    REQUIRE(bytes_read < 1 << 20);
    uint64_t end = 0;
    VMS_EACH(block, &heap.blocks) {
        REQUIRE(block->address >= end && block->address + block->size > block->address);
        end = block->address + block->size;
    }
}

const struct vms_fuzz_target vms_fuzz_heap = {"heap", run, NULL};
