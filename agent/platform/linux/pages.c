#include "agent/platform/linux/target.h"

#include "common/base/file.h"

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_GUARD (UINT64_C(1) << 58) /* such a page is also listed as swapped */

bool vms_live_page_states(struct vms_target *target, uint64_t address, size_t count, uint8_t *states,
                          struct vms_error *why)
{
    if (target->live->pagemap < 0) {
        *why = target->live->why_no_pagemap;
        return false;
    }
    VMS_AUTO_FREE uint64_t *entries = vms_alloc(count, sizeof *entries);
    uint64_t first = address / target->page_size;
    if (vms_read_at(target->live->pagemap, entries, count * sizeof *entries, first * sizeof *entries) < 0)
        return vms_proc_fail(&target->live->proc, "the page map", why);
    for (size_t i = 0; i < count; i++)
        states[i] = entries[i] & PAGEMAP_PRESENT   ? VMS_PAGE_RESIDENT
                    : entries[i] & PAGEMAP_GUARD   ? VMS_PAGE_GUARD
                    : entries[i] & PAGEMAP_SWAPPED ? VMS_PAGE_SWAPPED
                                                   : 0;
    return true;
}
