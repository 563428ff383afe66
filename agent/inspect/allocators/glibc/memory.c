#include "agent/inspect/allocators/glibc/internal.h"

#include <string.h>

#include "common/base/text.h"

enum { SMALLEST_WINDOW = 4 << 10, LARGEST_WINDOW = 256 << 10, COST_OF_A_READ = 256, PASSES = 16 };

const char *const vms_glibc_libraries[] = {"libc.so.6", "libc-2.", NULL};

static bool is_private_and_writable(const struct vms_mapping *mapping)
{
    return (mapping->flags & (VMS_MAP_WRITE | VMS_MAP_SHARED)) == VMS_MAP_WRITE;
}

static uint64_t read_limit_for(const vms_spans *spans)
{
    uint64_t bytes = 0;
    VMS_EACH(span, spans)
        bytes += span->end - span->start;
    return VMS_MIN(bytes, UINT64_MAX / 4 / PASSES) * PASSES;
}

/* The variables of a statically linked glibc are among the program's, which is the first file with code. */
static void find_program_data(const struct vms_memory_map *map, vms_spans *data)
{
    uint64_t program = 0;
    VMS_EACH(mapping, &map->mappings) {
        if (!program && (mapping->flags & (VMS_MAP_EXECUTE | VMS_MAP_SHARED)) == VMS_MAP_EXECUTE)
            program = mapping->inode;
        if (program && mapping->inode == program && is_private_and_writable(mapping))
            vms_spans_add(data, mapping->start, mapping->end);
    }
}

static void sort_mapping(struct vms_glibc_walk *walk, const struct vms_mapping *mapping)
{
    if (!is_private_and_writable(mapping) || vms_starts_with(mapping->name, "[stack"))
        return;
    if (vms_mapping_is_private_anonymous(mapping))
        vms_spans_add(&walk->anonymous, mapping->start, mapping->end);
    else if (vms_is_among_libraries(mapping->name, vms_glibc_libraries))
        vms_spans_add(&walk->data, mapping->start, mapping->end);
    if (vms_starts_with(mapping->name, "/anon_hugepage"))
        vms_vec_push(&walk->huge_mappings, (struct vms_address_span){mapping->start, mapping->end});
    if (vms_text_equal(mapping->name, "[heap]")) /* a fork can leave it in several pieces */
        walk->brk_heap =
            (struct vms_address_span){walk->brk_heap.end ? walk->brk_heap.start : mapping->start, mapping->end};
}

void vms_glibc_walk_init(struct vms_glibc_walk *walk, struct vms_target *target, const struct vms_memory_map *map,
                         struct vms_heap *heap)
{
    *walk = (struct vms_glibc_walk){target, target->page_size, .pages = {.target = target}, .heap = heap,
                                    .window = vms_realloc(NULL, 1, LARGEST_WINDOW)};
    VMS_EACH(mapping, &map->mappings)
        sort_mapping(walk, mapping);
    if (!walk->data.count)
        find_program_data(map, &walk->data);
    walk->bytes_left = LARGEST_WINDOW + read_limit_for(&walk->data) + read_limit_for(&walk->anonymous);
}

void vms_glibc_walk_deinit(struct vms_glibc_walk *walk)
{
    free(walk->window);
    vms_vec_deinit(&walk->data);
    vms_vec_deinit(&walk->anonymous);
    vms_vec_deinit(&walk->huge_mappings);
    vms_vec_deinit(&walk->segments);
    vms_vec_deinit(&walk->arenas);
    vms_vec_deinit(&walk->foreign);
}

static size_t read_some(struct vms_glibc_walk *walk, uint64_t address, void *data, size_t size)
{
    if (walk->bytes_left < size + COST_OF_A_READ || address > UINT64_MAX - size) {
        walk->bytes_left -= VMS_MIN(walk->bytes_left, COST_OF_A_READ);
        return 0;
    }
    walk->bytes_left -= size + COST_OF_A_READ;
    return vms_target_read(walk->target, address, data, size);
}

bool vms_glibc_read(struct vms_glibc_walk *walk, uint64_t address, void *data, size_t size)
{
    return read_some(walk, address, data, size) == size;
}

bool vms_glibc_read_ahead(struct vms_glibc_walk *walk, uint64_t address, void *data, size_t size, uint64_t limit)
{
    uint64_t skipped = address - walk->window_start;
    if (skipped > walk->window_size || size > walk->window_size - skipped) {
        if (address >= limit)
            return false;
        /* The window grows among small chunks, and starts again after a leap over a large one. */
        bool follows = skipped < walk->window_size + SMALLEST_WINDOW;
        uint64_t wanted = VMS_MAX(follows ? VMS_MIN(2 * walk->window_size, LARGEST_WINDOW) : 0, SMALLEST_WINDOW);
        walk->window_start = address;
        walk->window_size = read_some(walk, address, walk->window, (size_t)VMS_MIN(wanted, limit - address));
        skipped = 0;
        if (size > walk->window_size)
            return false;
    }
    memcpy(data, walk->window + skipped, size);
    return true;
}
