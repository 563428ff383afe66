#include "viewer/print/stored_rows.h"

#include <inttypes.h>

#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/print/overview.h"
#include "viewer/print/sharing.h"

static const struct vms_column columns[] = {
    {"HOST", VMS_TEXT, 0},
    {"ID", VMS_RIGHT, 0},
    {"NAME", VMS_TEXT, 0},
    {"PROCESS", VMS_TEXT, 0},
    {"PID", VMS_RIGHT, 3},
    {"TAKEN", VMS_LEFT, 0},
    {"FOOTPRINT", VMS_RIGHT, 0},
    {"HEAP", VMS_RIGHT, 0},
    {"OWNER", VMS_TEXT, 1},
    {"FILE", VMS_RIGHT, 2},
    {0},
};

void vms_stored_rows_init(struct vms_stored_rows *rows, bool json, bool with_host)
{
    *rows = (struct vms_stored_rows){.json = json, .with_host = with_host};
    vms_table_init(&rows->table, columns);
}

json_t *vms_stored_json(const char *agent, const Vms__Summary *summary, uint64_t size)
{
    uint64_t id = summary->header->id;
    VMS_AUTO_FREE char *ref = id == VMS_UNKNOWN ? NULL : vms_format("%s:%" PRIu64, agent, id);
    json_t *row = vms_overview_json(summary, (struct vms_whereabouts){ref, agent});
    vms_json_number(row, "size", size);
    return row;
}

void vms_stored_rows_add(void *view, const char *agent, const void *message)
{
    struct vms_stored_rows *rows = view;
    const Vms__StoredSnapshot *snapshot = message;
    const Vms__Summary *summary = snapshot->summary;
    uint64_t size = snapshot->has_size ? snapshot->size : VMS_UNKNOWN;
    rows->count++;
    rows->bytes = vms_add(rows->bytes, size);
    if (rows->json) {
        vms_json_print(vms_stored_json(agent, summary, size));
        return;
    }
    struct vms_table *table = &rows->table;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer program = {0};
    vms_summary_program(summary, &program);
    vms_table_text(table, VMS_PLAIN, rows->with_host ? agent : "");
    vms_table_id(table, summary->header->id);
    vms_table_text(table, VMS_BOLD, vms_or(summary->header->name, ""));
    vms_table_text(table, VMS_CYAN, vms_buffer_text(&program));
    vms_table_id(table, summary->process->pid);
    vms_table_time(table, summary->header->time_ns);
    vms_table_text(table, VMS_PLAIN, vms_footprint_label(summary).text);
    vms_table_estimate(table, summary->heap->bytes, summary->heap->variance);
    vms_table_text(table, VMS_PLAIN, summary->header->owner);
    vms_table_size(table, size);
}

void vms_stored_rows_finish(struct vms_stored_rows *rows)
{
    vms_table_finish(&rows->table);
}

void vms_stored_rows_deinit(struct vms_stored_rows *rows)
{
    vms_table_deinit(&rows->table);
}
