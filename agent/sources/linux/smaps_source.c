/* The source that reads regions from smaps. */
#include "agent/sources/linux/sources.h"

#include <string.h>

#include "agent/platform/linux/target.h"
#include "agent/sources/linux/regions.h"

/* The kernel tells where a waiting thread's stack is without stopping it: "CALL ARGUMENT... STACK INSTRUCTION". For a
 * thread that is running, or without the right to trace it, the result is 0. */
static uint64_t stack_pointer_of(const struct vms_proc *proc, pid_t thread, struct vms_buffer *storage)
{
    VMS_AUTO_FREE char *path = vms_format("task/%d/syscall", thread);
    char *last = vms_proc_read(proc->folder, path, 256, storage) ? strrchr(vms_buffer_text(storage), ' ') : NULL;
    const char *before_last = last ? memrchr(storage->data, ' ', (size_t)(last - storage->data)) : NULL;
    return before_last ? strtoull(before_last, NULL, 16) : 0;
}

static void find_stack_pointers(const struct vms_proc *proc, struct vms_region_map *map)
{
    VMS_AUTO_VEC vms_pids threads = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer storage = {0};
    vms_proc_list(proc->folder, "task", &threads);
    VMS_EACH(thread, &threads) {
        uint64_t pointer = stack_pointer_of(proc, *thread, &storage);
        const char *name = pointer ? vms_proc_thread_name(proc, *thread, &storage) : NULL;
        if (!name)
            continue;
        VMS_AUTO_FREE char *label = vms_format("thread %d (%s)", *thread, name);
        vms_ranges_add(&map->stack_pointers, pointer, pointer + 1,
                       vms_intern(&map->labels, label, strlen(label), NULL));
    }
    vms_ranges_sort(&map->stack_pointers);
}

static void close_smaps(void *opened)
{
    struct vms_region_map *map = opened;
    map->target->live->known_map = NULL;
    vms_region_map_deinit(map);
    free(map);
}

/* The map is read here because it leads to the images' files, some of which only root can open. */
static bool open_smaps(const struct vms_capture *capture, void **out, struct vms_error *why)
{
    struct vms_region_map *map = *out = vms_alloc(1, sizeof *map);
    map->target = capture->target;
    if (capture->target->live->memory >= 0) /* it takes the same right, and the kernel logs each refusal */
        find_stack_pointers(&capture->target->live->proc, map);
    if (vms_target_read_known_map(capture->target, &map->memory, why))
        return true;
    close_smaps(map);
    return false;
}

static enum vms_outcome capture_smaps(struct vms_capture *capture, void *opened, struct vms_error *why)
{
    (void)why;
    struct vms_region_map *map = opened;
    vms_target_examine_modules(capture->target);
    VMS_EACH(module, &capture->target->live->modules)
        *vms_map_at(&map->image_ends, module->start) = module->image_end;
    map->with_shares = capture->process->has_proportional_footprint;
    vms_builder_region_source(capture->builder, "smaps");
    vms_region_map_write(map, capture->builder);
    return VMS_CAPTURED;
}

const struct vms_source vms_smaps_source = {
    .name = "smaps", .open = open_smaps, .capture = capture_smaps, .close = close_smaps};
