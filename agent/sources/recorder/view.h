/* A reader's mapping of a table. The program can change any byte of it at any moment, so each value is read once,
 * and checked before it is used. */
#pragma once

#include <stddef.h>

#include "agent/sources/recorder/lease.h"
#include "common/base/error.h"

struct vms_table_view {
    int fd;                  /* borrowed */
    struct vms_table *table; /* without its areas */
    size_t size;
    struct vms_table_clock clock; /* ours, until the reader changes it */
    uint64_t resident_bytes;
    struct {
        const void *items;
        uint32_t count;
    } areas[VMS_AREA_KINDS];
};

/* VMS_ERR_UNSUPPORTED for another version's table, and VMS_ERR_BUSY for one that is still being set up. */
bool vms_table_view_init(struct vms_table_view *view, int fd, struct vms_error *err);
void vms_table_view_deinit(struct vms_table_view *view);
/* Maps each area again, as far as it is filled now. */
bool vms_table_view_measure(struct vms_table_view *view, struct vms_error *err);

bool vms_table_set_corrupt(struct vms_error *err, const char *what);
#define vms_table_corrupt(err, what) vms_false(vms_table_set_corrupt(err, what))
