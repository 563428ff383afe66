/* The heap source that walks the malloc zones through a task port. */
#include "agent/sources/darwin/sources.h"

#include "agent/capture/darwin/zones_child.h"
#include "agent/capture/objects.h"
#include "agent/platform/darwin/images.h"
#include "common/apple/messages.h"

/* The child belongs to the target, since a watch opens its sources again after it has given up its privileges. */
static bool open_zones(const struct vms_capture *capture, void **handles, struct vms_error *why)
{
    (void)handles;
    struct vms_target *target = capture->target;
    if (!vms_target_can_read(target, why))
        return false;
    if (target->live->facts.translated)
        return vms_fail(why, VMS_ERR_UNSUPPORTED, "", "it runs under Rosetta, with another malloc than the agent's");
    return vms_zones_child_start(target, why);
}

static void scan_blocks(struct vms_capture *capture, const struct vms_zone_walk *walk)
{
    VMS_EACH(found, &walk->blocks)
        vms_capture_list_block(capture, found->address, found->size);
    vms_capture_scan(capture, *walk->foreign_zones ? "some zones have allocators of their own" : NULL);
}

static void write_blocks(struct vms_capture *capture, const struct vms_zone_walk *walk)
{
    VMS_EACH(found, &walk->blocks)
        if (vms_block_may_hold_classes(found->size))
            vms_capture_expect_classes(capture, found->address, found->size);
    VMS_EACH(found, &walk->blocks) {
        struct vms_block block = vms_new_block(found->address, found->size);
        block.block_class = vms_capture_object_class(capture, found->first_word, found->size);
        vms_capture_block(capture, &block);
    }
}

static enum vms_outcome capture_zones(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    (void)handles;
    VMS_SCOPED(vms_zone_walk_deinit) struct vms_zone_walk walk = {0};
    if (!vms_shares_our_cache(capture->target->live->task, why) ||
        !vms_zones_child_walk(vms_zones_child_of(capture->target), &walk, why))
        return VMS_UNAVAILABLE;
    scan_blocks(capture, &walk);
    write_blocks(capture, &walk);
    if (*walk.foreign_zones) {
        VMS_AUTO_FREE char *reason =
            vms_format("the blocks of zones with allocators of their own are left out: %s", walk.foreign_zones);
        vms_builder_missing(capture->builder, "zones", reason, VMS_APPLE_ZONES_HINT);
    }
    Vms__Heap heap = VMS__HEAP__INIT;
    heap.source = vms_borrow(vms_zones_source.name);
    VMS_SET(&heap, classes_sought, true);
    vms_builder_heap(capture->builder, &heap);
    return VMS_CAPTURED;
}

const struct vms_source vms_zones_source = {.name = "malloc zones",
                                            .open = open_zones,
                                            .capture = capture_zones,
                                            .pauses_target = true,
                                            .can_be_scanned = true};
