/* The memory map of a live process. */
#include "agent/platform/linux/target.h"

#include <unistd.h>

#include "agent/platform/linux/smaps.h"

/* The size of the address space, or VMS_UNKNOWN. */
static uint64_t pages_mapped(const struct vms_target *target)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    return vms_proc_read(target->live->proc.memory_folder, "statm", 32, &text)
               ? strtoull(vms_buffer_text(&text), NULL, 10)
               : VMS_UNKNOWN;
}

static bool read_map(const struct vms_live_process *live, bool measured, struct vms_memory_map *map,
                     struct vms_error *err)
{
    int fd = measured ? live->smaps : live->maps;
    if (fd < 0) {
        *err = live->why_no_maps;
        return false;
    }
    VMS_AUTO_FREE char *name = vms_format("/proc/%d/%s", live->proc.pid, measured ? "smaps" : "maps");
    lseek(fd, 0, SEEK_SET);
    return vms_memory_map_read(map, fd, name, err);
}

bool vms_target_read_known_map(struct vms_target *target, struct vms_memory_map *map, struct vms_error *err)
{
    target->live->pages_in_known_map = pages_mapped(target);
    if (!read_map(target->live, true, map, err))
        return false;
    vms_target_scan_modules_in(target, map);
    target->live->known_map = map;
    return true;
}

static bool known_map_is_recent(const struct vms_target *target)
{
    uint64_t pages = target->live->known_map ? pages_mapped(target) : VMS_UNKNOWN;
    return pages != VMS_UNKNOWN && pages == target->live->pages_in_known_map;
}

bool vms_live_memory_map(struct vms_target *target, enum vms_map_request request, struct vms_memory_map *map,
                         struct vms_error *err)
{
    if (request != VMS_RECENT_MAP || !known_map_is_recent(target))
        return read_map(target->live, request == VMS_MEASURED_MAP, map, err);
    VMS_EACH(mapping, &target->live->known_map->mappings)
        vms_memory_map_add(map, mapping);
    return true;
}
