#include "agent/inspect/allocators/glibc/glibc.h"

#include "agent/inspect/allocators/glibc/internal.h"

/* The N of the newest glibc 2.N whose source the walk has been checked against. */
enum { NEWEST_VERSION = 43 };

/* Any program may have it linked in, and only the search for the main arena tells. */
static bool detect(struct vms_target *target, const struct vms_memory_map *map)
{
    (void)target, (void)map;
    return true;
}

/* What does not fit is damage in a version that is known, and in a newer one may be a change of layout. */
static bool is_known_version(struct vms_target *target, const char *misfit, struct vms_error *why)
{
    unsigned version = vms_glibc_version(target);
    return version <= NEWEST_VERSION ||
           vms_fail(why, VMS_ERR_UNSUPPORTED, "", "glibc 2.%u is newer than the walk, which knows 2.27 to 2.%d, and %s",
                    version, NEWEST_VERSION, misfit);
}

static bool walk_heap(struct vms_target *target, const struct vms_memory_map *map, struct vms_heap *heap,
                      struct vms_error *why)
{
    VMS_SCOPED(vms_glibc_walk_deinit) struct vms_glibc_walk walk;
    vms_glibc_walk_init(&walk, target, map, heap);
    uint64_t main_arena = vms_glibc_find_main_arena(&walk);
    if (!main_arena)
        return is_known_version(target, "its arenas have no known layout", why) &&
               vms_fail(why, VMS_ERR_NOT_FOUND, "", "it has no heap of a 64-bit glibc from 2.27 to 2.%d to walk",
                        NEWEST_VERSION);
    vms_glibc_find_segments(&walk, main_arena);
    VMS_EACH(segment, &walk.segments)
        vms_glibc_walk_chunks(&walk, segment, (struct vms_address_span){segment->start, segment->end});
    vms_glibc_add_mapped_blocks(&walk);
    if (!heap->system_bytes)
        return is_known_version(target, "it has no block, or none of a known layout", why) &&
               vms_fail(why, VMS_ERR_NOT_FOUND, "",
                        "it has never used glibc's malloc, and has no other heap that can be walked");
    vms_glibc_drop_cached_blocks(&walk); /* since version 2.43 a mapped block can be among them */
    heap->unconfirmed = !walk.caches                 ? "it has no thread cache of a known layout"
                        : !walk.has_counted_mappings ? "its count of separately mapped blocks was not found"
                                                     : NULL;
    return true;
}

/* The arenas of a newer version may fit while the rest does not. A heap that changed need not add up. */
static bool check(struct vms_target *target, const struct vms_heap *heap, bool is_of_one_instant, struct vms_error *why)
{
    const char *misfit = heap->unconfirmed;
    if (is_of_one_instant && heap->unwalked_bytes)
        misfit = "its chunks do not add up to what it holds";
    else if (is_of_one_instant && heap->unsound_lists && !misfit)
        misfit = "its lists of free chunks are not linked and counted in a known way";
    return !misfit || is_known_version(target, misfit, why);
}

const struct vms_allocator vms_glibc_allocator = {.name = VMS_GLIBC_NAME,
                                                  .libraries = vms_glibc_libraries,
                                                  .is_in_c_library = true,
                                                  .detect = detect,
                                                  .walk = walk_heap,
                                                  .check = check,
                                                  .list_memory = vms_glibc_list_memory,
                                                  .owns_mapped_block = vms_glibc_is_mapped_block,
                                                  .find_reserved_heaps = vms_glibc_find_thread_heaps};
