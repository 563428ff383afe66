#include "agent/capture/darwin/zones.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "agent/platform/darwin/mach.h"
#include "common/base/arena.h"

#define TRY_AGAIN "take the snapshot again"

/* More than this is mapped and not copied: the nano zone asks for 512 MiB at once. */
enum { LARGEST_COPY = 64 << 10 };
enum { MOST_ZONES = 4096, WINDOW_SIZE = 256 << 10, LARGEST_GAP = 4096 };

_Static_assert(offsetof(malloc_zone_t, zone_name) == 72 && offsetof(malloc_zone_t, introspect) == 96,
               "libmalloc's layout");

/* An enumerator uses several pieces of the task's memory at once, so all last until its zone is done. The reader has
 * no context argument. */
static struct {
    struct vms_arena copies;
    VMS_VEC(vm_range_t) mappings;
} lent;

static void take_back(void)
{
    VMS_EACH(mapping, &lent.mappings)
        mach_vm_deallocate(mach_task_self(), mapping->address, mapping->size);
    vms_vec_deinit(&lent.mappings);
    vms_arena_deinit(&lent.copies);
}

static kern_return_t lend_mapping(task_t task, vm_address_t address, vm_size_t size, void **local)
{
    vm_size_t offset = address % vm_page_size, whole = (offset + size + vm_page_size - 1) / vm_page_size * vm_page_size;
    mach_vm_address_t mapped = 0;
    vm_prot_t protection = VM_PROT_READ | VM_PROT_WRITE, max_protection = protection;
    /* Copy-on-write, so that nothing done to it can reach the task. */
    kern_return_t result = mach_vm_remap_new(mach_task_self(), &mapped, whole, 0, VM_FLAGS_ANYWHERE, task,
                                             address - offset, TRUE, &protection, &max_protection, VM_INHERIT_NONE);
    if (result == KERN_SUCCESS) {
        vms_vec_push(&lent.mappings, (vm_range_t){mapped, whole});
        *local = (void *)(mapped + offset);
    }
    return result;
}

static kern_return_t lend(task_t task, vm_address_t address, vm_size_t size, void **local)
{
    address = vms_plain_address(address);
    if (size > LARGEST_COPY)
        return lend_mapping(task, address, size, local);
    *local = vms_arena_alloc(&lent.copies, 1, size + 1);
    return vms_task_read(task, address, *local, size) == size ? KERN_SUCCESS : KERN_INVALID_ADDRESS;
}

static void record(task_t task, void *context, unsigned type, vm_range_t *ranges, unsigned count)
{
    (void)task;
    struct vms_zone_walk *walk = context;
    for (unsigned i = 0; i < count && (type & MALLOC_PTR_IN_USE_RANGE_TYPE); i++)
        vms_vec_push(&walk->blocks, (struct vms_zone_block){vms_plain_address(ranges[i].address), ranges[i].size, 0});
}

static bool is_in_libmalloc(uint64_t address)
{
    Dl_info found, libmalloc;
    return dladdr((const void *)address, &found) && dladdr((const void *)malloc_get_all_zones, &libmalloc) &&
           found.dli_fbase == libmalloc.dli_fbase;
}

typedef __typeof__(((malloc_introspection_t *)NULL)->enumerator) enumerator;

/* The task chooses the table's address. What we call is read from our own memory, and only ever libmalloc's. */
static enumerator enumerator_of(const malloc_zone_t *zone)
{
    uint64_t table = vms_plain_address((uintptr_t)zone->introspect), function = 0;
    if (is_in_libmalloc(table))
        vms_task_read(mach_task_self(), table + offsetof(malloc_introspection_t, enumerator), &function,
                      sizeof function);
    function = vms_plain_address(function);
    return function && is_in_libmalloc(function) ? (enumerator)function : NULL;
}

static bool walk_zone(vms_port task, uint64_t address, bool is_default, struct vms_zone_walk *walk,
                      struct vms_error *why)
{
    malloc_zone_t zone;
    char name[64] = "";
    if (vms_task_read(task, address, &zone, offsetof(malloc_zone_t, version)) != offsetof(malloc_zone_t, version))
        return vms_fail(why, VMS_ERR_FAILED, TRY_AGAIN, "one of its malloc zones cannot be read");
    if (!vms_task_read(task, vms_plain_address((uintptr_t)zone.zone_name), name, sizeof name - 1))
        snprintf(name, sizeof name, "unnamed");
    enumerator enumerate = enumerator_of(&zone);
    if (!enumerate && is_default)
        return vms_fail(why, VMS_ERR_UNSUPPORTED, "", "its default malloc zone, %s, is not the system's", name);
    if (!enumerate) {
        size_t used = strlen(walk->foreign_zones);
        snprintf(walk->foreign_zones + used, sizeof walk->foreign_zones - used, "%s%s", used ? ", " : "", name);
        return true;
    }
    kern_return_t result = enumerate(task, walk, MALLOC_PTR_IN_USE_RANGE_TYPE, address, lend, record);
    take_back();
    return result == KERN_SUCCESS ||
           vms_fail(why, VMS_ERR_FAILED, TRY_AGAIN, "its malloc zone %s cannot be walked (error %#x)", name,
                    (unsigned)result);
}

static bool walk_zones(vms_port task, struct vms_zone_walk *walk, struct vms_error *why)
{
    vm_address_t *listed = NULL;
    unsigned count = 0;
    if (malloc_get_all_zones(task, lend, &listed, &count) != KERN_SUCCESS || !count || count > MOST_ZONES) {
        take_back();
        return vms_fail(why, VMS_ERR_FAILED, TRY_AGAIN, "its list of malloc zones cannot be read");
    }
    VMS_AUTO_FREE vm_address_t *zones = memcpy(vms_alloc(count, sizeof *zones), listed, count * sizeof *zones);
    take_back();
    for (unsigned i = 0; i < count; i++) {
        /* That one only forwards to another, and its enumerator would look for ours in the task. */
        uint64_t zone = vms_plain_address(zones[i]);
        if (zone != (uintptr_t)malloc_default_zone() && !walk_zone(task, zone, i == 0, walk, why))
            return false;
    }
    return true;
}

static int by_address(const void *first, const void *second)
{
    const struct vms_zone_block *a = first, *b = second;
    return a->address != b->address ? VMS_COMPARE(a->address, b->address) : VMS_COMPARE(a->size, b->size);
}

/* A zone that wraps another may report its blocks again. */
static void drop_repeats(struct vms_zone_walk *walk)
{
    size_t kept = 0;
    vms_vec_sort(&walk->blocks, by_address);
    VMS_EACH(block, &walk->blocks) {
        if (!kept || block->address != walk->blocks.items[kept - 1].address)
            walk->blocks.items[kept++] = *block;
    }
    walk->blocks.count = kept;
}

/* A read costs far more than a byte, so neighbours share one. */
static void read_first_words(vms_port task, struct vms_zone_walk *walk)
{
    struct vms_zone_block *blocks = walk->blocks.items;
    VMS_AUTO_FREE char *window = vms_alloc(1, WINDOW_SIZE + sizeof blocks->first_word);
    for (size_t first = 0, end; first < walk->blocks.count; first = end) {
        uint64_t start = blocks[first].address;
        for (end = first + 1; end < walk->blocks.count && blocks[end].address - start <= WINDOW_SIZE &&
                              blocks[end].address - blocks[end - 1].address <= LARGEST_GAP;)
            end++;
        size_t got = vms_task_read(task, start, window, blocks[end - 1].address - start + sizeof blocks->first_word);
        for (struct vms_zone_block *block = blocks + first; block < blocks + end; block++)
            if (block->size >= sizeof block->first_word && block->address - start + sizeof block->first_word <= got)
                memcpy(&block->first_word, window + (block->address - start), sizeof block->first_word);
    }
}

static bool walk_copy(vms_port task, struct vms_zone_walk *walk, struct vms_error *why)
{
    VMS_SCOPED(vms_port_release) vms_port copy = vms_task_copy(task);
    if (!copy || !walk_zones(copy, walk, why))
        return false;
    drop_repeats(walk);
    read_first_words(copy, walk);
    return true;
}

static bool walk_suspended(vms_port task, struct vms_zone_walk *walk, struct vms_error *why)
{
    vms_port token = vms_task_suspend(task);
    if (!token)
        return vms_fail(why, VMS_ERR_FAILED, TRY_AGAIN, "it cannot be suspended for a walk of its heap");
    bool walked = walk_zones(task, walk, why);
    vms_task_resume(&token);
    if (walked) {
        drop_repeats(walk);
        read_first_words(task, walk);
    }
    return walked;
}

bool vms_zones_walk(vms_port task, struct vms_zone_walk *walk, struct vms_error *why)
{
    /* The task waits only while the copy is made. */
    if (walk_copy(task, walk, why))
        return true;
    vms_zone_walk_deinit(walk);
    return why->code != VMS_ERR_UNSUPPORTED && walk_suspended(task, walk, why);
}

void vms_zone_walk_deinit(struct vms_zone_walk *walk)
{
    vms_vec_deinit(&walk->blocks);
    *walk->foreign_zones = '\0';
}
