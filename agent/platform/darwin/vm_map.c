#include "agent/platform/darwin/vm_map.h"

#include <string.h>

#include "agent/platform/darwin/hints.h"
#include "agent/platform/darwin/mach.h"

enum { DEEPEST_SUBMAP = 16, MOST_ENTRIES = 16 << 20, PAGES_PER_QUERY = 4096 };

_Static_assert(VMS_READABLE == VM_PROT_READ && VMS_WRITABLE == VM_PROT_WRITE && VMS_EXECUTABLE == VM_PROT_EXECUTE &&
                   VMS_SHARING_EMPTY == SM_EMPTY && VMS_SHARING_SHARED == SM_TRUESHARED &&
                   VMS_TAG_MALLOC == VM_MEMORY_MALLOC && VMS_TAG_ANALYSIS_TOOL == VM_MEMORY_ANALYSIS_TOOL &&
                   VMS_TAG_STACK == VM_MEMORY_STACK && VMS_TAG_SHARED_PMAP == VM_MEMORY_SHARED_PMAP &&
                   VMS_TAG_UNSHARED_PMAP == VM_MEMORY_UNSHARED_PMAP && VMS_TAG_IOKIT == VM_MEMORY_IOKIT &&
                   VMS_TAG_IOSURFACE == VM_MEMORY_IOSURFACE,
               "Mach's numbers");

void vms_vm_count_as_footprint(bool on)
{
    int value = on;
    sysctlbyname("vm.self_region_footprint", NULL, NULL, &value, sizeof value);
}

/* The entry that holds the address, or else the next one. */
static bool ask_libproc(pid_t pid, uint64_t address, struct proc_regionwithpathinfo *info)
{
    errno = 0;
    return proc_pidinfo(pid, PROC_PIDREGIONPATHINFO, address, info, sizeof *info) == (int)sizeof *info;
}

static void take_file(const struct proc_regionwithpathinfo *info, struct vms_vm_map *map, struct vms_map_entry *entry)
{
    const char *path = info->prp_vip.vip_path;
    if (!*path)
        return;
    entry->is_file = true;
    entry->path = vms_arena_copy(&map->arena, path, strnlen(path, sizeof info->prp_vip.vip_path));
    entry->file_offset = info->prp_prinfo.pri_offset;
    entry->inode = info->prp_vip.vip_vi.vi_stat.vst_ino;
}

/* The process runs meanwhile, so an entry may have grown back over those before it. False after the last. */
static bool add_entry(struct vms_vm_map *map, struct vms_map_entry entry, uint64_t *next)
{
    if (entry.end <= *next)
        return false;
    entry.start = VMS_MAX(entry.start, *next);
    entry.counts.resident = VMS_MIN(entry.counts.resident, entry.end - entry.start);
    entry.counts.dirty = VMS_MIN(entry.counts.dirty, entry.end - entry.start);
    entry.counts.swapped = VMS_MIN(entry.counts.swapped, entry.end - entry.start);
    vms_vec_push(&map->entries, entry);
    *next = entry.end;
    return entry.tag != VMS_TAG_UNMAPPED && map->entries.count < MOST_ENTRIES;
}

static bool ends_in_unmapped(const struct vms_vm_map *map)
{
    return map->entries.count && map->entries.items[map->entries.count - 1].tag == VMS_TAG_UNMAPPED;
}

bool vms_vm_map_of_pid(pid_t pid, uint64_t page_size, struct vms_vm_map *map, struct vms_error *why)
{
    struct proc_regionwithpathinfo info;
    const struct proc_regioninfo *region = &info.prp_prinfo;
    for (uint64_t next = 0; ask_libproc(pid, next, &info);) {
        struct vms_map_entry entry = {
            .start = region->pri_address,
            .end = region->pri_address + region->pri_size,
            .counts = {region->pri_pages_resident * page_size, region->pri_pages_dirtied * page_size,
                       region->pri_pages_swapped_out * page_size},
            .tag = region->pri_user_tag,
            .protection = region->pri_protection,
            .max_protection = region->pri_max_protection,
            .sharing = region->pri_share_mode,
            .is_submap = region->pri_flags & PROC_REGION_SUBMAP,
        };
        take_file(&info, map, &entry);
        if (!add_entry(map, entry, &next))
            break;
    }
    if (ends_in_unmapped(map) || (errno == EINVAL && map->entries.count))
        return true;
    if (errno == EPERM)
        return vms_fail(why, VMS_ERR_DENIED, VMS_RUN_AS_OWNER, "macOS refuses to list the regions of process %d", pid);
    return vms_fail(why, VMS_ERR_FAILED, VMS_RUN_DOCTOR, "libproc's list of the regions of process %d broke off", pid);
}

static void find_file(pid_t pid, struct vms_vm_map *map, struct vms_map_entry *entry)
{
    struct proc_regionwithpathinfo info;
    if (entry->is_file && !entry->in_submap && ask_libproc(pid, entry->start, &info) &&
        info.prp_prinfo.pri_address <= entry->start)
        take_file(&info, map, entry);
}

bool vms_vm_map_of_task(vms_port task, pid_t pid, uint64_t page_size, struct vms_vm_map *map, struct vms_error *why)
{
    kern_return_t result;
    for (uint64_t next = 0;;) {
        /* The kernel goes as deep as we allow, and overwrites the depth and the count. */
        struct vm_region_submap_info_64 info = {0};
        mach_msg_type_number_t count = VM_REGION_SUBMAP_INFO_V2_COUNT_64;
        mach_vm_address_t start = next;
        mach_vm_size_t size = 0;
        natural_t depth = DEEPEST_SUBMAP;
        result = mach_vm_region_recurse(task, &start, &size, &depth, (vm_region_recurse_info_t)&info, &count);
        if (result != KERN_SUCCESS)
            break;
        if (info.user_tag == VMS_TAG_UNMAPPED)
            start = next;
        struct vms_map_entry entry = {
            .start = start,
            .end = start + size,
            .counts = {info.pages_resident * page_size, info.pages_dirtied * page_size,
                       info.pages_swapped_out * page_size},
            .tag = info.user_tag,
            .protection = (uint32_t)info.protection,
            .max_protection = (uint32_t)info.max_protection,
            .sharing = info.share_mode,
            .is_submap = info.is_submap,
            .in_submap = depth > 0 && info.user_tag != VMS_TAG_UNMAPPED,
            .is_file = info.external_pager,
        };
        find_file(pid, map, &entry);
        if (!add_entry(map, entry, &next))
            break;
    }
    return ends_in_unmapped(map) || (result == KERN_INVALID_ADDRESS && map->entries.count) ||
           vms_fail(why, VMS_ERR_FAILED, VMS_RUN_DOCTOR, "the task port's list of regions broke off (Mach error %#x)",
                    (unsigned)result);
}

void vms_vm_map_deinit(struct vms_vm_map *map)
{
    vms_vec_deinit(&map->entries);
    vms_arena_deinit(&map->arena);
}

static int compare_with_entry(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct vms_map_entry *entry = item;
    return address < entry->start ? -1 : address >= entry->end;
}

const struct vms_map_entry *vms_vm_map_find(const struct vms_vm_map *map, uint64_t address)
{
    if (!map->entries.count)
        return NULL;
    return bsearch(&address, map->entries.items, map->entries.count, sizeof *map->entries.items, compare_with_entry);
}

static uint8_t state_of(int disposition)
{
    if (disposition & VM_PAGE_QUERY_PAGE_PAGED_OUT)
        return VMS_VM_SWAPPED;
    if (!(disposition & VM_PAGE_QUERY_PAGE_PRESENT))
        return 0;
    bool dirty = (disposition & VM_PAGE_QUERY_PAGE_DIRTY) && !(disposition & VM_PAGE_QUERY_PAGE_REUSABLE);
    return dirty ? VMS_VM_RESIDENT | VMS_VM_DIRTY : VMS_VM_RESIDENT;
}

bool vms_vm_page_states(vms_port task, uint64_t address, uint64_t page_size, size_t count, uint8_t *states)
{
    int dispositions[PAGES_PER_QUERY] = {0};
    for (size_t done = 0; done < count;) {
        mach_vm_size_t wanted = VMS_MIN(count - done, PAGES_PER_QUERY), got = wanted;
        if (mach_vm_page_range_query(task, address + done * page_size, wanted * page_size, (uintptr_t)dispositions,
                                     &got) != KERN_SUCCESS ||
            got != wanted)
            return false;
        for (size_t i = 0; i < got; i++)
            states[done++] = state_of(dispositions[i]);
    }
    return true;
}
