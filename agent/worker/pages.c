#include "agent/worker/pages.h"

#include <string.h>
#include <zlib.h>

#include "common/base/text.h"

enum { PAGES_PER_ELEMENT = 16384, PAGES_PER_READ = 64, MOST_PAGES = 16 << 20 };
/* A vast reservation that is nearly empty, such as a sanitizer's shadow, would take seconds to go through. */
enum { VAST_SIZE = 1 << 30, SPARSEST_SHARE = 256 };
#define HAS_CHECKSUM (UINT64_C(1) << 32)

struct scan {
    struct vms_target *target;
    struct vms_builder *builder;
    uint64_t page_size;
    const struct vms_page_history *before;
    struct vms_map checksums;
    bool can_read;
    uint8_t *contents;
};

/* Reading a device's memory can have effects. */
static bool is_device(const Vms__Region *region)
{
    const char *path = region->detail ? region->detail : "";
    return region->category == VMS__CATEGORY__SYSTEM ||
           (vms_starts_with(path, "/dev/") && !vms_starts_with(path, "/dev/shm/") &&
            !vms_starts_with(path, "/dev/zero"));
}

static bool note_element(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    (void)err;
    struct vms_page_regions *regions = (struct vms_page_regions *)sink;
    if (element->kind_case == VMS__ELEMENT__KIND_PROCESS)
        regions->page_size = element->process->page_size;
    if (element->kind_case != VMS__ELEMENT__KIND_REGION)
        return true;
    const Vms__Region *region = element->region;
    uint64_t occupied = vms_add_known(region->resident, region->swapped);
    bool can_change = region->protection && vms_starts_with(region->protection, "rw") && !is_device(region);
    if (occupied && region->has_start && region->has_size)
        vms_vec_push(&regions->regions, (struct vms_paged_region){region->start, region->size, occupied, can_change});
    return true;
}

struct vms_sink *vms_page_regions_init(struct vms_page_regions *regions)
{
    *regions = (struct vms_page_regions){.sink = {note_element}, .page_size = VMS_UNKNOWN};
    return &regions->sink;
}

void vms_page_regions_deinit(struct vms_page_regions *regions)
{
    vms_vec_deinit(&regions->regions);
}

/* These pages are resident, so reading them brings nothing in. */
static void compare_run(struct scan *scan, uint64_t address, uint8_t *states, size_t count)
{
    size_t size = (size_t)scan->page_size;
    size_t read = vms_target_read(scan->target, address, scan->contents, count * size) / size;
    for (size_t i = 0; i < read; i++, address += size) {
        uint64_t checksum = HAS_CHECKSUM | crc32(0, scan->contents + i * size, (uInt)size);
        *vms_map_at(&scan->checksums, address) = checksum;
        uint64_t before = vms_map_get(&scan->before->checksums, address);
        if (scan->before->has_previous && checksum != before)
            states[i] |= VMS_PAGE_CHANGED;
    }
}

static void mark_changes(struct scan *scan, uint64_t address, uint8_t *states, size_t count)
{
    for (size_t i = 0, run; i < count; i += run ? run : 1) {
        uint64_t page = address + i * scan->page_size;
        for (run = 0; i + run < count && run < PAGES_PER_READ && states[i + run] == VMS_PAGE_RESIDENT;)
            run++;
        if (run)
            compare_run(scan, page, states + i, run);
        else if (states[i] == VMS_PAGE_SWAPPED)
            *vms_map_at(&scan->checksums, page) = vms_map_get(&scan->before->checksums, page);
    }
}

static bool is_blank(const uint8_t *states, size_t count)
{
    return !states[0] && !memcmp(states, states + 1, count - 1);
}

static bool write_region(struct scan *scan, const struct vms_paged_region *region, struct vms_error *why)
{
    uint8_t states[PAGES_PER_ELEMENT];
    uint64_t address = region->start;
    for (uint64_t left = region->size / scan->page_size; left;) {
        size_t count = (size_t)VMS_MIN(left, PAGES_PER_ELEMENT);
        if (!vms_target_page_states(scan->target, address, count, states, why))
            return false;
        if (region->can_change && scan->can_read)
            mark_changes(scan, address, states, count);
        if (!is_blank(states, count))
            vms_builder_pages(scan->builder, address, states, count);
        address += count * scan->page_size;
        left -= count;
    }
    return true;
}

static bool write_regions(struct scan *scan, const struct vms_page_regions *regions, struct vms_error *why)
{
    uint64_t budget = MOST_PAGES, skipped = 0, skipped_bytes = 0;
    VMS_EACH(region, &regions->regions) {
        uint64_t pages = region->size / scan->page_size;
        if (pages > budget || (region->size > VAST_SIZE && region->occupied < region->size / SPARSEST_SHARE)) {
            skipped++;
            skipped_bytes = vms_add(skipped_bytes, region->occupied);
            continue;
        }
        budget -= pages;
        if (!write_region(scan, region, why))
            return false;
    }
    if (skipped) {
        VMS_AUTO_FREE char *text = vms_format("%s in %s vast or nearly empty regions is left out",
                                              vms_size_label(skipped_bytes).text, vms_count_label(skipped).text);
        vms_builder_missing(scan->builder, "pages", text, "`vmclient regions` has their totals");
    }
    return true;
}

void vms_page_regions_write(const struct vms_page_regions *regions, struct vms_target *target,
                            struct vms_page_history *history, struct vms_builder *builder)
{
    if (regions->page_size == VMS_UNKNOWN || !regions->page_size || !regions->regions.count) {
        vms_builder_missing(builder, "pages", "the process's regions are unknown", "run `vmagent doctor`");
        return;
    }
    struct vms_error why = {0}, why_unread = {0};
    VMS_AUTO_FREE uint8_t *contents = vms_alloc(PAGES_PER_READ, (size_t)regions->page_size);
    struct scan scan = {target,  builder, regions->page_size, history, {0}, vms_target_can_read(target, &why_unread),
                        contents};
    bool written = write_regions(&scan, regions, &why);
    if (!written)
        vms_builder_missing(builder, "pages", why.message, why.hint);
    else if (!scan.can_read)
        vms_builder_missing(builder, "changed pages", why_unread.message, why_unread.hint);
    else if (!history->has_previous)
        vms_builder_missing(builder, "changed pages", "there is no earlier look at the process to compare with",
                            "later snapshots of a watch of one process have them");
    vms_page_history_deinit(history);
    *history = (struct vms_page_history){scan.checksums, written};
}

void vms_page_history_deinit(struct vms_page_history *history)
{
    vms_map_deinit(&history->checksums);
}
