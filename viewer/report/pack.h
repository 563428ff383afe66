/* The data of one tab, as page/pack.js reads it: tables of numbers, then a JSON manifest that points into them.
 * Zeroed is empty. */
#pragma once

#include <jansson.h>

#include "common/base/buffer.h"
#include "common/base/map.h"

struct vms_pack {
    struct vms_buffer bytes;
    struct vms_interner texts;
    size_t manifest_at; /* once finished */
};

enum { VMS_PACK_COLUMNS = 12 };

/* Set `names` and zero the rest. A column whose name starts with "+" is stored as differences. */
struct vms_pack_table {
    const char *names[VMS_PACK_COLUMNS];
    struct vms_buffer columns[VMS_PACK_COLUMNS];
    uint64_t previous[VMS_PACK_COLUMNS];
    size_t rows;
};

/* Any value may be unknown. */
#define VMS_PACK_ROW(table, ...) vms_pack_row(table, (const uint64_t[VMS_PACK_COLUMNS]){__VA_ARGS__})
void vms_pack_row(struct vms_pack_table *table, const uint64_t values[VMS_PACK_COLUMNS]);
/* Releases the table, and makes it the member `key` of a part of the manifest. */
void vms_pack_add(struct vms_pack *pack, struct vms_pack_table *table, json_t *object, const char *key);
/* Its index in the manifest's "texts"; 0 for NULL, which reads as "". */
uint32_t vms_pack_text(struct vms_pack *pack, const char *text);

void vms_pack_finish(struct vms_pack *pack, json_t *manifest);
void vms_pack_deinit(struct vms_pack *pack);
