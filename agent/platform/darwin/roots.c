/* Every mapping that the process has written to is a root, less those that their tags show not to be. */
#include "agent/platform/roots.h"

#include "agent/platform/darwin/target.h"
#include "agent/platform/darwin/vm_map.h"
#include "agent/recorder/darwin/layout.h"

/* A function that calls no other may keep its variables this far below the stack pointer. */
enum { RED_ZONE = 128, PAGES_AT_ONCE = 4096 };

static bool may_hold_pointers(const struct vms_map_entry *entry)
{
    if (entry->in_submap || entry->tag == VMS_TAG_IOKIT || entry->tag == VMS_TAG_IOSURFACE ||
        entry->tag == VMS_TAG_ANALYSIS_TOOL || entry->tag == VMS_RECORDER_TAG)
        return false;
    /* Nothing tells the recorder's table, which has every block's address, from other shared memory. */
    if (!entry->tag && entry->sharing == VMS_SHARING_SHARED)
        return false;
    return entry->counts.dirty || entry->counts.swapped || (entry->counts.resident && !entry->is_file);
}

static void add_touched_pages(const struct vms_target *target, const struct vms_map_entry *entry, vms_spans *written)
{
    uint64_t page_size = target->facts.page_size;
    uint8_t states[PAGES_AT_ONCE];
    for (uint64_t at = entry->start; at < entry->end;) {
        size_t count = (size_t)VMS_MIN((entry->end - at - 1) / page_size + 1, PAGES_AT_ONCE);
        bool known = vms_vm_page_states(target->task, at, page_size, count, states);
        for (size_t i = 0; i < count; i++, at += page_size)
            if (!known || states[i])
                vms_spans_add(written, at, at + page_size);
    }
}

static uint64_t start_of_live_part(const struct vms_map_entry *entry, const struct vms_root_clues *clues)
{
    for (size_t i = 0; entry->tag == VMS_TAG_STACK && i < clues->thread_count; i++) {
        uint64_t sp = clues->threads[i].sp;
        if (sp >= entry->start + RED_ZONE && sp < entry->end)
            return sp - RED_ZONE;
    }
    return entry->start;
}

bool vms_target_roots(struct vms_target *target, const struct vms_root_clues *clues, struct vms_roots *out,
                      struct vms_error *err)
{
    /* A page that the process inherited, and has not touched since, is outside its footprint but may hold pointers. */
    VMS_SCOPED(vms_vm_map_deinit) struct vms_vm_map map = {0};
    vms_vm_count_as_footprint(false);
    bool listed = vms_vm_map_of_task(target->task, target->facts.pid, target->facts.page_size, &map, err);
    VMS_EACH(entry, &map.entries) {
        if (!listed || entry->tag == VMS_TAG_UNMAPPED || !may_hold_pointers(entry))
            continue;
        add_touched_pages(target, entry, &out->written);
        /* The allocator's books hold no block, but point to every large one. */
        if (!vms_is_malloc_tag(entry->tag) || (clues->blocks_are_partial && entry->tag != VMS_TAG_MALLOC))
            vms_spans_add(&out->roots, start_of_live_part(entry, clues), entry->end);
    }
    vms_vm_count_as_footprint(true);
    out->spare_bits = ~vms_plain_address(UINT64_MAX);
    return listed;
}
