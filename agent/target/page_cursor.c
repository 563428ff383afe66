#include "agent/target/page_cursor.h"

#include <string.h>

uint8_t vms_page_state(struct vms_page_cursor *cursor, uint64_t address, uint64_t end)
{
    uint64_t page = cursor->target->page_size;
    if (address < cursor->start || address >= cursor->end) {
        struct vms_error ignored = {0};
        size_t count = (size_t)VMS_MIN((end - address - 1) / page + 1, VMS_PAGES_AT_A_TIME);
        if (!vms_target_page_states_with_guards(cursor->target, address, count, cursor->states, &ignored))
            memset(cursor->states, VMS_PAGE_RESIDENT, count);
        cursor->start = address;
        cursor->end = address + count * page;
    }
    return cursor->states[(address - cursor->start) / page];
}

bool vms_page_is_touched(struct vms_page_cursor *cursor, uint64_t address, uint64_t end)
{
    return vms_page_state(cursor, address, end) & (VMS_PAGE_RESIDENT | VMS_PAGE_SWAPPED);
}

uint64_t vms_next_touched_page(struct vms_page_cursor *cursor, uint64_t address, uint64_t end)
{
    while (address < end && !vms_page_is_touched(cursor, address, end))
        address += cursor->target->page_size;
    return VMS_MIN(address, end);
}
