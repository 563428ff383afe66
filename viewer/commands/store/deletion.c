#include "viewer/commands/store/deletion.h"

#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/print/stored_rows.h"
#include "viewer/remote/requests.h"

struct vms_doomed {
    struct vms_remote *remote;
    const Vms__Summary *summary;
    uint64_t size;
};

void vms_deletion_add(struct vms_deletion *deletion, struct vms_remote *remote, const Vms__Summary *summary,
                      uint64_t size)
{
    VMS_AUTO_FREE char *ref = vms_remote_ref(remote, summary->header->id);
    vms_intern_text(&deletion->refs, ref);
    if (deletion->refs.entries.count > deletion->snapshots.count)
        vms_vec_push(&deletion->snapshots,
                     (struct vms_doomed){remote, vms_message_copy(&deletion->arena, summary), size});
}

void vms_report_deletion(const char *agent, const Vms__Summary *summary, uint64_t size, bool json, bool dry_run)
{
    const Vms__Header *header = summary->header;
    if (json) {
        json_t *row = vms_stored_json(agent, summary, size);
        vms_json_flag(row, "deleted", !dry_run);
        vms_json_print(row);
        return;
    }
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer program = {0};
    vms_summary_program(summary, &program);
    vms_print_line(VMS_PLAIN, "%s %s:%s%s%s (%s, %s, %s)", dry_run ? "Would delete" : "Deleted", agent,
                   vms_id_label(header->id).text, header->name ? " " : "", vms_or(header->name, ""),
                   vms_buffer_text(&program), vms_local_time_label(header->time_ns, false).text,
                   vms_size_label(size).text);
}

bool vms_deletion_run(const struct vms_deletion *deletion, bool json, struct vms_error *err)
{
    VMS_EACH(doomed, &deletion->snapshots) {
        if (!vms_remote_delete(doomed->remote, doomed->summary->header->id, err))
            return false;
        vms_report_deletion(doomed->remote->name, doomed->summary, doomed->size, json, false);
    }
    return true;
}

void vms_deletion_deinit(struct vms_deletion *deletion)
{
    vms_vec_deinit(&deletion->snapshots);
    vms_interner_deinit(&deletion->refs);
    vms_arena_deinit(&deletion->arena);
}
