/* Stored snapshots, a row each, as a table or as JSON. */
#pragma once

#include <jansson.h>

#include "collector.pb-c.h"
#include "viewer/output/table.h"

struct vms_stored_rows {
    bool json, with_host;
    struct vms_table table;
    uint64_t count, bytes;
};

void vms_stored_rows_init(struct vms_stored_rows *rows, bool json, bool with_host);
/* Takes the rows and a Vms__StoredSnapshot with a complete summary, as a task's `show` does. */
void vms_stored_rows_add(void *view, const char *agent, const void *message);
void vms_stored_rows_finish(struct vms_stored_rows *rows);
void vms_stored_rows_deinit(struct vms_stored_rows *rows);

json_t *vms_stored_json(const char *agent, const Vms__Summary *summary, uint64_t size);
