/* The heap source for a process that is not recorded: a walk of glibc's arenas. */
#include "agent/sources/linux/sources.h"

#include "agent/capture/linux/glibc_version.h"
#include "agent/capture/linux/heap_layout.h"
#include "agent/platform/linux/target.h"
#include "agent/sources/linux/steady_walk.h"

#define RECORD_HINT VMS_RECORD_HINT ", which records any allocator that replaces malloc"
#define EXACT_HINT VMS_RECORD_HINT " for exact figures"

enum { MOST_SWAPPED_TO_READ = 1 << 20 };

static void explain(enum vms_glibc_outcome outcome, const char *other_allocator, struct vms_error *why)
{
    if (other_allocator)
        vms_fail(why, VMS_ERR_UNSUPPORTED, RECORD_HINT, "it allocates with %s, and only glibc's heap can be walked",
                 other_allocator);
    else if (outcome == VMS_GLIBC_UNUSED)
        vms_fail(why, VMS_ERR_UNSUPPORTED, RECORD_HINT,
                 "it has never used glibc's malloc, the only one whose heap can be walked");
    else
        vms_fail(why, VMS_ERR_UNSUPPORTED, RECORD_HINT, "it has no heap of a 64-bit glibc from 2.27 to 2.%d to walk",
                 VMS_NEWEST_GLIBC);
}

/* What does not fit is damage in a version that is known, and in a newer one may be a change of layout. */
static bool has_known_layout(const struct vms_target *target, const struct vms_steady_walk *walk, struct vms_error *why)
{
    const char *misfit = walk->outcome == VMS_GLIBC_WALKED   ? vms_glibc_misfit(&walk->heap, walk->is_of_one_instant)
                         : walk->view.other_allocator        ? NULL
                         : walk->outcome == VMS_GLIBC_ABSENT ? "its arenas have no known layout"
                                                             : "it has no block, or none of a known layout";
    unsigned version = misfit ? vms_target_glibc_version(target) : 0;
    return version <= VMS_NEWEST_GLIBC ||
           vms_fail(why, VMS_ERR_UNSUPPORTED, RECORD_HINT,
                    "glibc 2.%u is newer than the walk, which knows 2.27 to 2.%d, and %s", version, VMS_NEWEST_GLIBC,
                    misfit);
}

static void report_changes(struct vms_builder *builder, const struct vms_glibc_heap *heap)
{
    VMS_AUTO_FREE char *why = vms_format("the heap kept changing while it was walked, so its figures may be too high "
                                         "or too low; glibc holds %s in all",
                                         vms_size_label(heap->system_bytes).text);
    vms_builder_missing(builder, "blocks of one instant", why,
                        EXACT_HINT ", or use `vmclient take --find-leaks`, which pauses it");
}

static void report_damage(struct vms_builder *builder, const struct vms_glibc_heap *heap)
{
    if (heap->unwalked_bytes) {
        VMS_AUTO_FREE char *why =
            vms_format("%s of glibc's %s could not be walked: it is corrupt, or is not laid out as usual",
                       vms_size_label(heap->unwalked_bytes).text, vms_size_label(heap->system_bytes).text);
        vms_builder_missing(builder, "blocks", why, EXACT_HINT);
    }
    if (heap->unsound_lists)
        vms_builder_missing(
            builder, "freed blocks",
            "a list of free chunks is corrupt or was halfway through a change, so some may count as live", EXACT_HINT);
    if (heap->has_unknown_caches)
        vms_builder_missing(builder, "freed blocks",
                            "glibc's thread caches were not found, so their blocks count as live", EXACT_HINT);
}

static void report_gaps(struct vms_builder *builder, const struct vms_steady_walk *walk)
{
    if (walk->is_of_one_instant)
        report_damage(builder, &walk->heap);
    else
        report_changes(builder, &walk->heap);
    if (walk->view.other_allocator) {
        VMS_AUTO_FREE char *why = vms_format("those of %s are left out", walk->view.other_allocator);
        vms_builder_missing(builder, "blocks", why, RECORD_HINT);
    }
}

static void write_heap(struct vms_capture *capture, const struct vms_glibc_heap *heap)
{
    uint64_t accounted = heap->unwalked_bytes;
    VMS_EACH(found, &heap->blocks) {
        struct vms_block block = vms_new_block(found->address, found->size);
        block.block_class = vms_capture_class(capture, found->first_word);
        vms_capture_block(capture, &block);
        accounted += found->size;
    }
    Vms__Heap element = VMS__HEAP__INIT;
    element.source = vms_borrow(vms_heap_walk_source.name);
    VMS_SET(&element, classes_sought, true);
    VMS_SET_KNOWN(&element, extra_bytes,
                  heap->system_bytes >= accounted ? heap->system_bytes - accounted : VMS_UNKNOWN);
    vms_builder_heap(capture->builder, &element);
}

/* The search for separately mapped blocks may touch any anonymous page, so all of those count. */
static bool may_walk(const struct vms_capture *capture, struct vms_error *why)
{
    if (!capture->spares_swap || !capture->target->live->known_map)
        return true;
    uint64_t swapped = 0;
    VMS_EACH(mapping, &capture->target->live->known_map->mappings) {
        if (mapping->swapped && (mapping->flags & VMS_MAP_WRITE) && vms_mapping_is_private_anonymous(mapping))
            swapped = vms_add_known(swapped, mapping->swapped);
    }
    return swapped <= MOST_SWAPPED_TO_READ ||
           vms_fail(
               why, VMS_ERR_UNSUPPORTED, RECORD_HINT,
               "%s of it is swapped out, which a walk of its heap would read back in, so only `vmclient take` does one",
               vms_size_label(swapped).text);
}

static enum vms_outcome capture_heap(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    (void)handles;
    VMS_SCOPED(vms_steady_walk_deinit) struct vms_steady_walk walk = {0};
    if (!vms_target_can_read(capture->target, why) || !may_walk(capture, why) ||
        !vms_steady_walk(&walk, capture->target, vms_capture_seeks_leaks(capture), why) ||
        !has_known_layout(capture->target, &walk, why))
        return VMS_UNAVAILABLE;
    if (walk.outcome != VMS_GLIBC_WALKED) {
        explain(walk.outcome, walk.view.other_allocator, why);
        return VMS_UNAVAILABLE;
    }
    VMS_EACH(block, &walk.heap.blocks)
        vms_capture_list_block(capture, block->address, block->size);
    vms_capture_scan(capture, walk.heap.unwalked_bytes ? "some of the heap could not be walked" : NULL);
    report_gaps(capture->builder, &walk);
    write_heap(capture, &walk.heap);
    return VMS_CAPTURED;
}

const struct vms_source vms_heap_walk_source = {
    .name = "glibc", .capture = capture_heap, .walks_heap = true, .can_be_scanned = true};
