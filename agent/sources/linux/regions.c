#include "agent/sources/linux/regions.h"

#include <string.h>

#include "agent/sources/linux/merged.h"
#include "common/base/text.h"
#include "common/snapshot/shares.h"

enum { USUAL_STACK_SIZE = 8 << 20, LARGEST_GUARD = 64 << 10, LARGEST_PAGE = 64 << 10 };

struct kind {
    const char *type;
    Vms__Category category;
    const char *detail; /* if not the mapping's name */
};
#define KIND(type, category) ((struct kind){type, VMS__CATEGORY__##category, NULL})

/* The place of one mapping in the walk through all of them. */
struct walk {
    const struct vms_region_map *map;
    const struct vms_mapping *first, *end;
    const struct vms_mapping *file_end; /* of the run of mappings of one file that the walk is in, or has just left */
    const struct vms_mapping *code;     /* that run's executable mapping, or NULL */
};

void vms_region_map_deinit(struct vms_region_map *map)
{
    vms_memory_map_deinit(&map->memory);
    vms_map_deinit(&map->image_ends);
    vms_vec_deinit(&map->stack_pointers);
    vms_interner_deinit(&map->labels);
}

static uint64_t size_of(const struct vms_mapping *mapping)
{
    return mapping->end - mapping->start;
}

static bool is_anonymous_with(const struct vms_mapping *mapping, unsigned access)
{
    return mapping && (mapping->flags & (VMS_MAP_READ | VMS_MAP_WRITE)) == access && vms_mapping_is_anonymous(mapping);
}

/* The neighbours that touch it, or NULL. */
static const struct vms_mapping *below(const struct walk *walk, const struct vms_mapping *mapping)
{
    return mapping > walk->first && mapping[-1].end == mapping->start ? mapping - 1 : NULL;
}

static const struct vms_mapping *above(const struct walk *walk, const struct vms_mapping *mapping)
{
    return mapping + 1 < walk->end && mapping[1].start == mapping->end ? mapping + 1 : NULL;
}

/* The label of a thread whose stack pointer is in the mapping, or NULL. */
static const char *thread_in(const struct vms_region_map *map, const struct vms_mapping *mapping)
{
    const struct vms_range *pointer = vms_ranges_find_before(&map->stack_pointers, mapping->end);
    return pointer && pointer->start >= mapping->start ? map->labels.entries.items[pointer->value - 1].data : NULL;
}

static bool is_guard(const struct vms_mapping *mapping)
{
    return is_anonymous_with(mapping, 0) && size_of(mapping) <= LARGEST_GUARD;
}

/* No one sign is enough: a coroutine runs on the heap, and allocators have guards too. */
static bool is_thread_stack(const struct walk *walk, const struct vms_mapping *mapping)
{
    if (!is_anonymous_with(mapping, VMS_MAP_READ | VMS_MAP_WRITE))
        return false;
    bool guarded = is_guard(below(walk, mapping)), in_use = thread_in(walk->map, mapping) != NULL;
    bool mapped_as_stack = mapping->flags & VMS_MAP_NO_HUGE_PAGES;
    return guarded ? in_use || mapped_as_stack || size_of(mapping) == USUAL_STACK_SIZE : in_use && mapped_as_stack;
}

/* The kernel merges .bss with any anonymous memory that follows it. The larger share names the region. */
static bool is_bss(const struct walk *walk, const struct vms_mapping *mapping)
{
    if (!walk->code || mapping != walk->file_end || !below(walk, mapping))
        return false;
    uint64_t image_end = vms_map_get(&walk->map->image_ends, walk->code->start);
    if (!image_end)
        return mapping[-1].flags & VMS_MAP_WRITE;
    return image_end > mapping->start &&
           (size_of(mapping) <= LARGEST_PAGE || image_end - mapping->start >= size_of(mapping) / 2);
}

static struct kind anonymous_kind(const struct walk *walk, const struct vms_mapping *mapping)
{
    if (vms_mapping_is_recorders(mapping))
        return KIND("recorder", SYSTEM);
    if (!(mapping->flags & VMS_MAP_ACCESS)) {
        if ((mapping->flags & VMS_MAP_RESERVED_HEAP) && below(walk, mapping))
            return KIND("malloc arena reserve", HEAP);
        if (is_guard(mapping) && is_thread_stack(walk, above(walk, mapping)))
            return KIND("stack guard", STACK);
        return is_guard(mapping) ? KIND("guard", OTHER) : KIND("reserved", OTHER);
    }
    if (mapping->flags & VMS_MAP_RESERVED_HEAP)
        return KIND("malloc arena", HEAP);
    if (is_bss(walk, mapping))
        return (struct kind){"bss", VMS__CATEGORY__DATA, walk->code->name};
    if (is_thread_stack(walk, mapping))
        return (struct kind){"thread stack", VMS__CATEGORY__STACK, thread_in(walk->map, mapping)};
    return mapping->flags & VMS_MAP_EXECUTE ? KIND("generated code", CODE) : KIND("anonymous", OTHER);
}

static struct kind file_kind(const struct walk *walk, const struct vms_mapping *mapping)
{
    if (!walk->code || (mapping->flags & VMS_MAP_SHARED))
        return KIND("mapped file", MAPPED);
    if (mapping->flags & VMS_MAP_EXECUTE)
        return KIND("code", CODE);
    if (mapping->flags & VMS_MAP_WRITE)
        return KIND("data", DATA);
    return mapping->flags & VMS_MAP_READ ? KIND("read-only data", DATA) : KIND("reserved", OTHER);
}

static struct kind kind_of(const struct walk *walk, const struct vms_mapping *mapping)
{
    static const struct {
        const char *prefix, *type;
        Vms__Category category;
        bool only_if_shared;
    } named[] = {
        {"[heap]", "heap", VMS__CATEGORY__HEAP, false},
        {"[stack]", "main stack", VMS__CATEGORY__STACK, false},
        {"[stack:", "thread stack", VMS__CATEGORY__STACK, false},
        {"[vdso]", "vdso", VMS__CATEGORY__SYSTEM, false},
        {"[anon_shmem:", "shared memory", VMS__CATEGORY__SHARED, false},
        {"[", "kernel", VMS__CATEGORY__SYSTEM, false},
        {"anon_inode:", "kernel", VMS__CATEGORY__SYSTEM, false},
        {"socket:", "kernel", VMS__CATEGORY__SYSTEM, false},
        {"/[aio]", "kernel", VMS__CATEGORY__SYSTEM, false},
        {"/memfd:vmsnap", "recorder", VMS__CATEGORY__SYSTEM, false},
        {"/memfd:", "shared memory", VMS__CATEGORY__SHARED, true},
        {"/dev/shm/", "shared memory", VMS__CATEGORY__SHARED, true},
        {"/SYSV", "shared memory", VMS__CATEGORY__SHARED, true},
        {"/dev/zero", "shared memory", VMS__CATEGORY__SHARED, true},
        {"/dev/zero", "anonymous", VMS__CATEGORY__OTHER, false},
        {"/anon_hugepage", "huge pages", VMS__CATEGORY__SHARED, true},
        {"/anon_hugepage", "huge pages", VMS__CATEGORY__OTHER, false},
    };
    if (vms_mapping_is_anonymous(mapping))
        return anonymous_kind(walk, mapping);
    for (size_t i = 0; i < VMS_COUNT(named); i++) {
        if (vms_starts_with(mapping->name, named[i].prefix) &&
            (!named[i].only_if_shared || (mapping->flags & VMS_MAP_SHARED)))
            return (struct kind){named[i].type, named[i].category, NULL};
    }
    /* Unlike another file's pages, those on hugetlbfs are in the footprint. */
    if (mapping->flags & VMS_MAP_HUGETLB && mapping->flags & VMS_MAP_SHARED)
        return KIND("huge pages", SHARED);
    return mapping->flags & VMS_MAP_DEVICE ? KIND("device", SYSTEM) : file_kind(walk, mapping);
}

/* A file is an image if one of its consecutive mappings is executable. Names are interned, so they compare by address.
 */
static void enter_file(struct walk *walk, const struct vms_mapping *first)
{
    walk->code = NULL;
    for (walk->file_end = first; walk->file_end < walk->end && walk->file_end->name == first->name; walk->file_end++) {
        if (!walk->code && (walk->file_end->flags & VMS_MAP_EXECUTE))
            walk->code = walk->file_end;
    }
}

static char *protection_text(unsigned access)
{
    static const char *const texts[] = {"---", "r--", "-w-", "rw-", "--x", "r-x", "-wx", "rwx"};
    return vms_borrow(texts[access & VMS_MAP_ACCESS]);
}

/* The kernel also calls a page dirty if the file awaits writing, as one just built or copied does, or is on tmpfs. */
static uint64_t dirty_in_cache(const struct vms_mapping *mapping)
{
    bool is_private_file = mapping->inode && !(mapping->flags & VMS_MAP_SHARED);
    if (!is_private_file || mapping->dirty == VMS_UNKNOWN || mapping->anonymous >= mapping->dirty)
        return 0;
    return mapping->dirty - mapping->anonymous;
}

/* Pss_Dirty came with Linux 6.0, and leaves out hugetlb pages. Without it, dirty pages are as shared as the others. */
static uint64_t proportional_dirty(const struct vms_mapping *mapping)
{
    if (mapping->dirty == mapping->resident)
        return mapping->proportional_resident;
    if (mapping->proportional_dirty != VMS_UNKNOWN || mapping->proportional_resident == VMS_UNKNOWN)
        return mapping->proportional_dirty;
    return vms_scale(mapping->dirty, mapping->proportional_resident, mapping->resident);
}

static void set_shares(Vms__Region *region, const struct vms_mapping *mapping)
{
    if (mapping->proportional_resident < mapping->resident)
        VMS_SET(region, proportional_resident, mapping->proportional_resident);
    if (proportional_dirty(mapping) < mapping->dirty)
        VMS_SET(region, proportional_dirty, proportional_dirty(mapping));
    if (mapping->proportional_swapped < mapping->swapped)
        VMS_SET(region, proportional_swapped, mapping->proportional_swapped);
}

static void write_region(struct vms_builder *builder, const struct vms_mapping *mapping, struct kind kind,
                         bool with_shares)
{
    Vms__Region region = VMS__REGION__INIT;
    VMS_SET(&region, start, mapping->start);
    VMS_SET(&region, size, size_of(mapping));
    VMS_SET(&region, category, kind.category);
    VMS_SET_KNOWN(&region, resident, mapping->resident);
    VMS_SET_KNOWN(&region, dirty, mapping->dirty);
    VMS_SET_KNOWN(&region, swapped, mapping->swapped);
    if (mapping->lazy_free)
        VMS_SET(&region, lazy_free, mapping->lazy_free);
    if (with_shares)
        set_shares(&region, mapping);
    bool is_of_file = kind.category == VMS__CATEGORY__CODE || kind.category == VMS__CATEGORY__DATA ||
                      kind.category == VMS__CATEGORY__MAPPED;
    if (is_of_file && dirty_in_cache(mapping))
        VMS_SET(&region, dirty_in_cache, dirty_in_cache(mapping));
    region.type = vms_borrow(kind.type);
    region.protection = protection_text(mapping->flags);
    if (mapping->flags & VMS_MAP_HAS_VM_FLAGS) /* [vsyscall] has access that it "may" not have */
        region.max_protection = protection_text(mapping->flags >> VMS_MAP_MAY_SHIFT | mapping->flags);
    region.sharing = vms_borrow(mapping->flags & VMS_MAP_SHARED ? "shared" : "private");
    if (kind.detail || *mapping->name)
        region.detail = vms_borrow(kind.detail ? kind.detail : mapping->name);
    vms_builder_region(builder, &region);
}

void vms_region_map_write(const struct vms_region_map *map, struct vms_builder *builder)
{
    VMS_AUTO_VEC vms_mappings parts = {0};
    vms_split_merged_mappings(map, &parts);
    struct walk walk = {.map = map, .first = parts.items, .file_end = parts.items};
    VMS_EACH(mapping, &parts) {
        walk.end = parts.items + parts.count;
        if (mapping->inode && mapping >= walk.file_end)
            enter_file(&walk, mapping);
        write_region(builder, mapping, kind_of(&walk, mapping), map->with_shares);
    }
}
