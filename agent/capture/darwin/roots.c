/* Every mapping that the process has written to is a root, less those that their tags show not to be. */
#include "agent/capture/roots.h"

#include <dlfcn.h>

#include "agent/capture/darwin/recorder_memory.h"
#include "agent/capture/darwin/zones_child.h"
#include "agent/platform/darwin/images.h"
#include "agent/platform/darwin/target.h"
#include "common/base/text.h"

/* A function that calls no other may keep its variables this far below the stack pointer. */
enum { RED_ZONE = 128, PAGES_AT_ONCE = 4096 };

static bool may_hold_pointers(const struct vms_map_entry *entry)
{
    if (entry->in_submap || entry->tag == VMS_TAG_IOKIT || entry->tag == VMS_TAG_IOSURFACE ||
        entry->tag == VMS_TAG_ANALYSIS_TOOL)
        return false;
    if (!entry->tag && entry->sharing == VMS_SHARING_SHARED && (entry->is_file || !(entry->protection & VMS_WRITABLE)))
        return false;
    return entry->counts.dirty || entry->counts.swapped || (entry->counts.resident && !entry->is_file);
}

static void add_touched_pages(const struct vms_target *target, const struct vms_map_entry *entry, vms_spans *written)
{
    uint64_t page_size = target->page_size;
    uint8_t states[PAGES_AT_ONCE];
    for (uint64_t at = entry->start; at < entry->end;) {
        size_t count = (size_t)VMS_MIN((entry->end - at - 1) / page_size + 1, PAGES_AT_ONCE);
        bool known = vms_vm_page_states(target->live->task, at, page_size, count, states);
        for (size_t i = 0; i < count; i++, at += page_size)
            if (!known || states[i])
                vms_spans_add(written, at, at + page_size);
    }
}

static uint64_t start_of_live_part(const struct vms_map_entry *entry, const struct vms_root_clues *clues)
{
    for (size_t i = 0; entry->tag == VMS_TAG_STACK && i < clues->thread_count; i++) {
        uint64_t sp = clues->threads[i].registers.sp;
        if (sp >= entry->start + RED_ZONE && sp < entry->end && clues->threads[i].has_no_frames_below)
            return sp - RED_ZONE;
    }
    return entry->start;
}

/* The data of the process's kevents. The function is in no public header. It returns how many there are in all. */
static bool add_kevent_data(pid_t pid, struct vms_buffer *values)
{
    int (*list)(pid_t, uint64_t *, uint32_t) =
        (int (*)(pid_t, uint64_t *, uint32_t))dlsym(RTLD_DEFAULT, "proc_list_uptrs");
    int count = list ? list(pid, NULL, 0) : -1;
    if (count <= 0)
        return count == 0;
    VMS_AUTO_FREE uint64_t *data = vms_alloc((size_t)count, sizeof *data);
    uint32_t size = (uint32_t)((size_t)count * sizeof *data);
    int listed = list(pid, data, size);
    vms_buffer_append(values, data, size);
    return listed >= 0 && listed <= count;
}

/* The system allocates before the recorder starts, and later keeps pointers to recorded blocks there. And Swift's
 * arrays, among others, use all that malloc_size says they have, which is more than the size that was recorded. */
static bool add_unrecorded_memory(struct vms_target *target, vms_spans *recorded, vms_spans *roots)
{
    VMS_SCOPED(vms_zone_walk_deinit) struct vms_zone_walk walk = {0};
    struct vms_error ignored = {0};
    struct vms_zones_child *child = vms_zones_child_of(target);
    if (!child || !vms_shares_our_cache(target->live->task, &ignored) || !vms_zones_child_walk(child, &walk, &ignored))
        return false;
    VMS_EACH(block, &walk.blocks) {
        size_t next = vms_spans_seek(recorded, block->address);
        uint64_t end = vms_add(block->address, block->size);
        if (next == recorded->count || recorded->items[next].start != block->address)
            vms_spans_add(roots, block->address, end);
        else if (next + 1 == recorded->count || end <= recorded->items[next + 1].start)
            recorded->items[next].end = VMS_MAX(recorded->items[next].end, end);
    }
    return true;
}

bool vms_target_roots(struct vms_target *target, const struct vms_root_clues *clues, struct vms_roots *out,
                      struct vms_error *err)
{
    /* A page that the process inherited, and has not touched since, is outside its footprint but may hold pointers. */
    VMS_SCOPED(vms_vm_map_deinit) struct vms_vm_map map = {0};
    vms_vm_count_as_footprint(false);
    bool listed = vms_vm_map_of_task(target->live->task, target->pid, target->page_size, &map, err);
    VMS_AUTO_VEC vms_spans recorders = {0};
    vms_list_recorder_memory(&map, &recorders);
    VMS_EACH(entry, &map.entries) {
        size_t next = vms_spans_seek(&recorders, entry->start);
        bool is_recorders = next < recorders.count && recorders.items[next].start <= entry->start;
        if (!listed || is_recorders || entry->tag == VMS_TAG_UNMAPPED || !may_hold_pointers(entry))
            continue;
        add_touched_pages(target, entry, &out->written);
        /* The allocator's metadata holds no block, but points to every large one. */
        if (!vms_is_malloc_tag(entry->tag) || (clues->blocks_are_partial && entry->tag != VMS_TAG_MALLOC))
            vms_spans_add(&out->roots, start_of_live_part(entry, clues), entry->end);
    }
    vms_vm_count_as_footprint(true);
    out->blocks_may_adjoin = true;
    if (!add_kevent_data(target->pid, &out->values))
        out->why_some_are_hidden = "its kqueue data could not be read";
    if (listed && clues->is_recorded && !clues->blocks_are_partial &&
        !add_unrecorded_memory(target, clues->blocks, &out->roots))
        out->why_some_are_hidden = "the blocks from before the recorder started could not be listed";
    return listed;
}

bool vms_target_starts_thread(struct vms_target *target, uint64_t thread, const struct vms_code_image *image,
                              uint64_t address)
{
    (void)target, (void)thread, (void)address;
    const char *name = vms_basename(image->path);
    return vms_text_equal(name, "dyld") || vms_starts_with(name, "libsystem_pthread");
}
