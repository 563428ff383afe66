/* The states of a target's pages, for a caller that asks for one at a time in ascending order. */
#pragma once

#include "agent/target/target.h"

enum { VMS_PAGES_AT_A_TIME = 4096 };

/* Set the target, and zero the rest. */
struct vms_page_cursor {
    struct vms_target *target;
    uint64_t start, end;
    uint8_t states[VMS_PAGES_AT_A_TIME];
};

/* A page's state, with guards; resident if the target does not say. All three look ahead as far as `end`. */
uint8_t vms_page_state(struct vms_page_cursor *cursor, uint64_t address, uint64_t end);
bool vms_page_is_touched(struct vms_page_cursor *cursor, uint64_t address, uint64_t end);
/* The first page from `address` on that has ever been touched, or `end`. */
uint64_t vms_next_touched_page(struct vms_page_cursor *cursor, uint64_t address, uint64_t end);
