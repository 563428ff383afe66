/* The heap source for a process that is not recorded: a walk of its allocators' own structures. */
#include "agent/sources/linux/sources.h"

#include "agent/inspect/allocators/allocators.h"
#include "agent/platform/linux/target.h"
#include "agent/sources/linux/heap_walk.h"
#include "agent/sources/linux/steady_walk.h"

#define RECORD_HINT VMS_RECORD_HINT ", which records any allocator that replaces malloc"
#define EXACT_HINT VMS_RECORD_HINT " for exact figures"

enum { MOST_SWAPPED_TO_READ = 1 << 20 };

/* Of the heaps that were walked. */
struct totals {
    struct vms_buffer names;
    uint64_t system_bytes, unwalked_bytes;
};

static void add_up(const struct vms_heap_walk *walk, struct totals *totals)
{
    VMS_EACH(part, &walk->parts) {
        if (part->was_walked)
            vms_buffer_printf(&totals->names, "%s%s", totals->names.size ? " + " : "", part->allocator->name);
        totals->system_bytes += part->heap.system_bytes;
        totals->unwalked_bytes += part->heap.unwalked_bytes;
    }
}

static void totals_deinit(struct totals *totals)
{
    vms_buffer_deinit(&totals->names);
}

static void report_changes(struct vms_builder *builder, struct totals *totals)
{
    VMS_AUTO_FREE char *why = vms_format("the heap kept changing while it was walked, so its figures may be too high "
                                         "or too low; %s holds %s in all",
                                         vms_buffer_text(&totals->names), vms_size_label(totals->system_bytes).text);
    vms_builder_missing(builder, "blocks of one instant", why,
                        EXACT_HINT ", or use `vmclient take --find-leaks`, which pauses it");
}

static void report_damage(struct vms_builder *builder, const char *name, const struct vms_heap *heap)
{
    if (heap->unwalked_bytes) {
        VMS_AUTO_FREE char *why =
            vms_format("%s of %s's %s could not be walked: it is corrupt, or is not laid out as usual",
                       vms_size_label(heap->unwalked_bytes).text, name, vms_size_label(heap->system_bytes).text);
        vms_builder_missing(builder, "blocks", why, EXACT_HINT);
    }
    if (heap->unsound_lists)
        vms_builder_missing(
            builder, "freed blocks",
            "a list of free chunks is corrupt or was halfway through a change, so some may count as live", EXACT_HINT);
    if (heap->has_unknown_caches) {
        VMS_AUTO_FREE char *why = vms_format("%s's thread caches were not found, so their blocks count as live", name);
        vms_builder_missing(builder, "freed blocks", why, EXACT_HINT);
    }
}

static void report_left_out(struct vms_builder *builder, const struct vms_walk_part *part)
{
    VMS_AUTO_FREE char *why =
        vms_format("those of %s are left out%s%s", part->library ? part->library : part->allocator->name,
                   part->why.code ? ": " : "", part->why.message);
    vms_builder_missing(builder, "blocks", why, RECORD_HINT);
}

static void write_heap(struct vms_capture *capture, const vms_heap_blocks *blocks, struct totals *totals)
{
    uint64_t accounted = totals->unwalked_bytes;
    VMS_EACH(found, blocks) {
        struct vms_block block = {.address = found->address,
                                  .size = found->size,
                                  .age_ns = VMS_UNKNOWN,
                                  .block_class = vms_capture_class(capture, found->first_word)};
        vms_capture_block(capture, &block);
        accounted += found->size;
    }
    Vms__Heap element = VMS__HEAP__INIT;
    element.source = vms_borrow(vms_buffer_text(&totals->names));
    VMS_SET(&element, classes_sought, true);
    VMS_SET_KNOWN(&element, extra_bytes,
                  totals->system_bytes >= accounted ? totals->system_bytes - accounted : VMS_UNKNOWN);
    vms_builder_heap(capture->builder, &element);
}

/* The search for separately mapped blocks may touch any anonymous page, so all of those count. */
bool vms_may_walk_heap(const struct vms_capture *capture, struct vms_error *why)
{
    const struct vms_live_process *live = capture->target->live;
    if (!capture->spares_swap || !live || !live->known_map)
        return true;
    uint64_t swapped = 0;
    VMS_EACH(mapping, &live->known_map->mappings) {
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
    struct vms_target *target = capture->target;
    VMS_SCOPED(vms_heap_walk_deinit) struct vms_heap_walk walk = {0};
    bool is_stopped = !target->live || vms_capture_seeks_leaks(capture), is_of_one_instant;
    if (!vms_target_can_read(target, why) || !vms_may_walk_heap(capture, why) ||
        !vms_steady_walk(&walk, target, is_stopped, &is_of_one_instant, why))
        return VMS_UNAVAILABLE;
    if (!vms_heap_walk_join(&walk, target, is_of_one_instant, why)) {
        vms_hint(why, RECORD_HINT);
        return VMS_UNAVAILABLE;
    }
    VMS_SCOPED(totals_deinit) struct totals totals = {0};
    add_up(&walk, &totals);
    VMS_EACH(block, &walk.blocks)
        vms_capture_list_block(capture, block->address, block->size);
    vms_capture_scan(capture, totals.unwalked_bytes ? "some of the heap could not be walked" : NULL);
    if (!is_of_one_instant)
        report_changes(capture->builder, &totals);
    VMS_EACH(part, &walk.parts) {
        if (vms_walk_part_is_left_out(part))
            report_left_out(capture->builder, part);
        else if (is_of_one_instant)
            report_damage(capture->builder, part->allocator->name, &part->heap);
    }
    write_heap(capture, &walk.blocks, &totals);
    return VMS_CAPTURED;
}

/* The doctor's program has only the default allocator. A snapshot names each one that was walked. */
const struct vms_source vms_heap_walk_source = {
    .name = vms_default_allocator_name, .capture = capture_heap, .walks_heap = true, .can_be_scanned = true};
