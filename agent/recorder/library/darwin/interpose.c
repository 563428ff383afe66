/* What malloc_logger does not tell: raw mappings, destroyed zones and threads' names. dyld puts the first function of
 * each pair in the second's place, for every image but this one. These are called before any constructor, too. */
#include <mach/mach.h>
#include <malloc/malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/recorder/library/darwin/code.h"
#include "agent/recorder/library/darwin/os.h"

#if __has_include(<mach/mach_vm.h>)
#include <mach/mach_vm.h>
#else
kern_return_t mach_vm_allocate(vm_map_t task, mach_vm_address_t *address, mach_vm_size_t size, int flags);
kern_return_t mach_vm_deallocate(vm_map_t task, mach_vm_address_t address, mach_vm_size_t size);
#endif

#define HOOK_FRAME __builtin_frame_address(0)
#define PROGRAM_CALLED (vms_os_is_recording_process() && !vms_code_is_allocator((uintptr_t)__builtin_return_address(0)))

static struct vms_address_range pages_of(uint64_t start, uint64_t size)
{
    uint64_t page = (uint64_t)getpagesize();
    start += VMS_TABLE_DISGUISE;
    return (struct vms_address_range){start & -page, (start + size + page - 1) & -page};
}

static enum vms_mapping_use use_of(int protection)
{
    return protection & (PROT_READ | PROT_WRITE | PROT_EXEC) ? VMS_MAPPING_ACCESSIBLE : VMS_MAPPING_RESERVED;
}

static void *on_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    void *start = mmap(address, size, protection, flags, fd, offset);
    if (start != MAP_FAILED && flags & (MAP_ANON | MAP_FIXED) && PROGRAM_CALLED) {
        struct vms_mapping_change change = {.mapped = pages_of((uintptr_t)start, size),
                                            .use = flags & MAP_ANON ? use_of(protection) : VMS_MAPPING_OTHER};
        vms_record_mapping_change(&change, HOOK_FRAME);
    }
    return start;
}

static int on_mprotect(void *address, size_t size, int protection)
{
    struct vms_mapping_change change = {.protected = pages_of((uintptr_t)address, size), .use = use_of(protection)};
    int result = mprotect(address, size, protection);
    if (result == 0 && PROGRAM_CALLED && vms_record_mapping_mark())
        vms_record_mapping_change(&change, HOOK_FRAME);
    return result;
}

/* Returns 0 for a call that is none of our business. */
static uint64_t before_unmapping(bool wanted)
{
    return wanted ? vms_record_mapping_mark() : 0;
}

static void after_unmapping(uint64_t mark, uint64_t address, uint64_t size)
{
    if (mark)
        vms_record_mapping_change(&(struct vms_mapping_change){.unmapped = pages_of(address, size), .mark = mark},
                                  NULL);
}

static int on_munmap(void *address, size_t size)
{
    uint64_t mark = before_unmapping(PROGRAM_CALLED);
    int result = munmap(address, size);
    after_unmapping(result == 0 ? mark : 0, (uintptr_t)address, size);
    return result;
}

/* Mach's calls come in two widths, which are the same to a 64-bit process. */
#define MACH_HOOKS(allocate, deallocate, address_type, size_type)                                                   \
    static kern_return_t on_##allocate(vm_map_t task, __typeof__(address_type) *address, size_type size, int flags) \
    {                                                                                                               \
        kern_return_t result = allocate(task, address, size, flags);                                                \
        if (result == KERN_SUCCESS && task == mach_task_self() && (unsigned)flags >> 24 != VM_MEMORY_STACK &&       \
            PROGRAM_CALLED) {                                                                                       \
            struct vms_mapping_change change = {.mapped = pages_of(*address, size), .use = VMS_MAPPING_ACCESSIBLE}; \
            vms_record_mapping_change(&change, HOOK_FRAME);                                                         \
        }                                                                                                           \
        return result;                                                                                              \
    }                                                                                                               \
                                                                                                                    \
    static kern_return_t on_##deallocate(vm_map_t task, address_type address, size_type size)                       \
    {                                                                                                               \
        uint64_t mark = before_unmapping(task == mach_task_self() && size && PROGRAM_CALLED);                       \
        kern_return_t result = deallocate(task, address, size);                                                     \
        after_unmapping(result == KERN_SUCCESS ? mark : 0, address, size);                                          \
        return result;                                                                                              \
    }

MACH_HOOKS(vm_allocate, vm_deallocate, vm_address_t, vm_size_t)
MACH_HOOKS(mach_vm_allocate, mach_vm_deallocate, mach_vm_address_t, mach_vm_size_t)

/* Its blocks go without a free. A zone must know whether any address is its own, since that is how free finds it. */
static void on_malloc_destroy_zone(malloc_zone_t *zone)
{
    const struct vms_table *table = vms_os_is_recording_process() ? vms_record_start() : NULL;
    if (table && zone->size) {
        const struct vms_table_area *area = &table->areas[VMS_AREA_BLOCKS];
        const struct vms_table_block *blocks = (const void *)((const char *)table + area->offset);
        for (uint32_t i = 1, used = atomic_load(&area->used); i < used; i++) {
            bool is_live =
                (atomic_load(&blocks[i].life) & (VMS_LIFE_LIVE | VMS_LIFE_RETIRED | VMS_LIFE_MAPPING)) == VMS_LIFE_LIVE;
            uint64_t address = is_live ? vms_table_block_address(&blocks[i]) : 0;
            if (address && zone->size(zone, vms_undisguised(address)))
                vms_record_free((const void *)(uintptr_t)address);
        }
    }
    malloc_destroy_zone(zone);
}

static int on_pthread_setname_np(const char *name)
{
    int error = pthread_setname_np(name);
    if (vms_os_is_recording_process())
        vms_record_thread_rename();
    return error;
}

__attribute__((used, section("__DATA,__interpose"))) static const void *const pairs[][2] = {
    {on_mmap, mmap},
    {on_mprotect, mprotect},
    {on_munmap, munmap},
    {on_vm_allocate, vm_allocate},
    {on_vm_deallocate, vm_deallocate},
    {on_mach_vm_allocate, mach_vm_allocate},
    {on_mach_vm_deallocate, mach_vm_deallocate},
    {on_malloc_destroy_zone, malloc_destroy_zone},
    {on_pthread_setname_np, pthread_setname_np},
};
