#include "agent/inspect/allocators/glibc/internal.h"

#include <string.h>

enum { SMALLEST_WINDOW = 4 << 10, LARGEST_WINDOW = 256 << 10, COST_OF_A_READ = 256, PASSES = 16 };

static uint64_t allowance_for(const vms_spans *spans)
{
    uint64_t bytes = 0;
    VMS_EACH(span, spans)
        bytes += span->end - span->start;
    return VMS_MIN(bytes, UINT64_MAX / 4 / PASSES) * PASSES;
}

void vms_glibc_walk_init(struct vms_glibc_walk *walk, const struct vms_glibc_process *process,
                         struct vms_glibc_heap *heap)
{
    *walk = (struct vms_glibc_walk){process, heap,
                                    LARGEST_WINDOW + allowance_for(&process->data) + allowance_for(&process->anonymous),
                                    .window = vms_realloc(NULL, 1, LARGEST_WINDOW)};
}

void vms_glibc_walk_deinit(struct vms_glibc_walk *walk)
{
    free(walk->window);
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
    return walk->process->read(walk->process->context, address, data, size);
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
