/* The region sources that ask the kernel: through a task port, and through libproc. */
#include "agent/sources/darwin/sources.h"

#include <string.h>

#include "agent/capture/darwin/recorder_memory.h"
#include "agent/platform/darwin/images.h"
#include "agent/sources/darwin/region_names.h"
#include "agent/sources/darwin/tool_sources.h"
#include "common/apple/category.h"
#include "common/base/text.h"

enum { PAGES_AT_ONCE = 4096 };

struct segment {
    uint64_t start, end;
    const char *name, *path;
};
typedef VMS_VEC(struct segment) segment_list;

/* All or part of a kernel's entry. */
struct piece {
    uint64_t start, end;
    struct vms_page_counts counts;
    const char *type, *detail;
};

static void write_piece(struct vms_builder *builder, const struct vms_map_entry *entry, const struct piece *piece)
{
    struct vms_label type = vms_region_type(entry), protection = vms_protection_label(entry->protection);
    struct vms_label max_protection = vms_protection_label(entry->max_protection);
    Vms__Region region = VMS__REGION__INIT;
    if (entry->tag != VMS_TAG_UNMAPPED) {
        VMS_SET(&region, start, piece->start);
        VMS_SET(&region, tag, entry->tag);
    }
    VMS_SET(&region, size, piece->end - piece->start);
    VMS_SET_KNOWN(&region, resident, piece->counts.resident);
    VMS_SET_KNOWN(&region, dirty, piece->counts.dirty);
    VMS_SET_KNOWN(&region, swapped, piece->counts.swapped);
    region.type = piece->type ? vms_borrow(piece->type) : type.text;
    region.protection = protection.text;
    region.max_protection = max_protection.text;
    region.sharing = entry->is_submap ? NULL : vms_borrow(vms_sharing_name(entry->sharing));
    region.detail = vms_borrow(piece->detail ? piece->detail : entry->path);
    VMS_SET(&region, category, vms_apple_category(region.type, region.protection));
    vms_builder_region(builder, &region);
}

/* In the shared cache a page can hold the data of several libraries. Each gets its own bytes of it. */
static struct vms_page_counts count_part(struct vms_target *target, const struct vms_map_entry *entry, uint64_t start,
                                         uint64_t end)
{
    struct vms_page_counts counts = {0};
    if ((start == entry->start && end == entry->end) || !memcmp(&entry->counts, &counts, sizeof counts))
        return entry->counts;
    uint64_t page_size = target->page_size;
    uint8_t states[PAGES_AT_ONCE];
    for (uint64_t page = start - start % page_size; page < end;) {
        size_t count = (size_t)VMS_MIN((end - page - 1) / page_size + 1, PAGES_AT_ONCE);
        if (!vms_vm_page_states(target->live->task, page, page_size, count, states))
            return (struct vms_page_counts){VMS_UNKNOWN, VMS_UNKNOWN, VMS_UNKNOWN};
        for (size_t i = 0; i < count; i++, page += page_size) {
            uint64_t bytes = VMS_MIN(page + page_size, end) - VMS_MAX(page, start);
            counts.resident += states[i] & VMS_VM_RESIDENT ? bytes : 0;
            counts.dirty += states[i] & VMS_VM_DIRTY ? bytes : 0;
            counts.swapped += states[i] & VMS_VM_SWAPPED ? bytes : 0;
        }
    }
    return counts;
}

/* As vmmap does, leaves out the libraries in the shared cache that are not loaded, unless they cost memory. */
static void write_unclaimed(struct vms_capture *capture, const struct vms_map_entry *entry, uint64_t start,
                            uint64_t end)
{
    bool in_cache = vms_is_in_shared_cache(entry);
    if (start == end || (in_cache && !entry->counts.dirty && !entry->counts.swapped))
        return;
    struct piece piece = {.start = start, .end = end, .counts = count_part(capture->target, entry, start, end)};
    if (in_cache)
        piece.type = "unused but dirty shlib __DATA";
    if (!in_cache || piece.counts.dirty || piece.counts.swapped)
        write_piece(capture->builder, entry, &piece);
}

/* Splits the entry at the edges of segments. `next` is the first segment that may still reach it. */
static void write_entry(struct vms_capture *capture, const struct vms_map_entry *entry, const segment_list *segments,
                        size_t *next)
{
    uint64_t at = entry->start;
    for (; *next < segments->count && entry->tag != VMS_TAG_UNMAPPED; ++*next) {
        const struct segment *segment = &segments->items[*next];
        uint64_t start = VMS_MAX(at, segment->start), end = VMS_MIN(entry->end, segment->end);
        if (start < end) {
            write_unclaimed(capture, entry, at, start);
            struct piece piece = {start, end, count_part(capture->target, entry, start, end), segment->name,
                                  segment->path};
            write_piece(capture->builder, entry, &piece);
            at = end;
        }
        if (segment->end > entry->end)
            break;
    }
    write_unclaimed(capture, entry, at, entry->end);
}

static int by_start(const void *first, const void *second)
{
    const struct segment *a = first, *b = second;
    return a->start != b->start ? VMS_COMPARE(a->start, b->start) : VMS_COMPARE(b->end, a->end);
}

static void list_segments(const struct vms_loaded_images *images, segment_list *out)
{
    VMS_EACH(image, &images->all) {
        VMS_EACH(segment, &image->macho.segments) {
            uint64_t start = segment->address + image->macho.slide;
            if (segment->size && !vms_text_equal(segment->name, "__PAGEZERO"))
                vms_vec_push(out, (struct segment){start, vms_add(start, segment->size), segment->name, image->path});
        }
    }
    vms_vec_sort(out, by_start);
    for (size_t i = 1; i < out->count; i++) {
        if (out->items[i].start == out->items[i - 1].start && vms_text_equal(out->items[i].name, "__LINKEDIT"))
            out->items[i - 1].path = "dyld shared cache combined __LINKEDIT";
    }
}

static enum vms_outcome capture_through_task(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    (void)handles;
    struct vms_target *target = capture->target;
    VMS_SCOPED(vms_vm_map_deinit) struct vms_vm_map map = {0};
    VMS_SCOPED(vms_loaded_images_deinit) struct vms_loaded_images images = {0};
    /* The map comes first, since reading memory brings its pages in. */
    if (!vms_target_can_read(target, why) ||
        !vms_vm_map_of_task(target->live->task, target->pid, target->page_size, &map, why) ||
        !vms_loaded_images_read(target, &images, why))
        return VMS_UNAVAILABLE;
    VMS_AUTO_VEC segment_list segments = {0};
    list_segments(&images, &segments);
    vms_builder_region_source(capture->builder, vms_task_regions_source.name);
    vms_mark_recorder_memory(capture, &map);
    size_t next = 0;
    VMS_EACH(entry, &map.entries)
        write_entry(capture, entry, &segments, &next);
    return VMS_CAPTURED;
}

const struct vms_source vms_task_regions_source = {.name = "task port", .capture = capture_through_task};

static enum vms_outcome capture_through_libproc(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    (void)handles;
    struct vms_target *target = capture->target;
    VMS_SCOPED(vms_vm_map_deinit) struct vms_vm_map map = {0};
    if (!vms_vm_map_of_pid(target->pid, target->page_size, &map, why))
        return VMS_UNAVAILABLE;
    vms_builder_region_source(capture->builder, vms_libproc_source.name);
    vms_mark_recorder_memory(capture, &map);
    VMS_EACH(entry, &map.entries) {
        struct piece piece = {.start = entry->start, .end = entry->end, .counts = entry->counts};
        if (entry->is_submap) { /* libproc counts nothing in it; what gets dirty leaves it */
            piece.counts.resident = VMS_UNKNOWN;
            piece.detail = "shared by the whole system, as its libraries are";
        }
        write_piece(capture->builder, entry, &piece);
    }
    const struct vms_error *no_vmmap = &vms_tool_state_of(target)->why_no_vmmap;
    VMS_AUTO_FREE char *reason = vms_format("libproc names no segments or system libraries; %s",
                                            no_vmmap->code ? no_vmmap->message : "vmmap would pause the process");
    vms_builder_missing(capture->builder, "region names", reason,
                        no_vmmap->code ? no_vmmap->hint : "`vmclient take` runs it");
    return VMS_CAPTURED;
}

const struct vms_source vms_libproc_source = {.name = "libproc", .capture = capture_through_libproc};
