/* The functions by which known allocators hand out and take back blocks, and what their arguments mean. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum vms_entry_kind {
    VMS_ENTRY_ALLOCATES,
    VMS_ENTRY_ALLOCATES_INTO, /* stores the block through `block`, and returns 0 */
    VMS_ENTRY_COPIES_STRING,  /* unless it is given a buffer as `block` */
    VMS_ENTRY_RESIZES,
    VMS_ENTRY_RESIZES_OR_FREES,
    VMS_ENTRY_RESIZES_INTO,
    VMS_ENTRY_RESIZES_IN_PLACE, /* to `size`, and up to `count` more; returns what is usable */
    VMS_ENTRY_FREES,
    VMS_ENTRY_DESTROYS_HEAP,
    VMS_ENTRY_NAMES_CONTROL, /* its first argument is the name of one of jemalloc's controls */
    VMS_ENTRY_UNKNOWN,       /* it allocates, but does not tell how much */
};

/* Arguments count from 1, and 0 means that there is no such argument. */
struct vms_entry {
    uint8_t kind, size, count, block;
};

/* Visits each name that an allocator may have. The C library's other functions allocate through those of `basic`. */
typedef void vms_entry_visitor(void *context, const char *name, struct vms_entry entry);
void vms_entries_each(bool basic, vms_entry_visitor *visit, void *context);
/* Whether a function's name suggests that it hands out or takes back blocks. */
bool vms_entries_may_include(const char *name);
/* Whether that control of jemalloc hands out or takes back blocks, without telling which. */
bool vms_entries_control_hides_blocks(const char *name);
