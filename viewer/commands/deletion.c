#include "viewer/commands/deletion.h"

#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/remote/requests.h"

struct vms_doomed {
    struct vms_remote *remote;
    const char *ref;
    const Vms__Summary *summary;
    uint64_t size;
};

void vms_deletion_add(struct vms_deletion *deletion, struct vms_remote *remote, const Vms__Summary *summary,
                      uint64_t size)
{
    VMS_AUTO_FREE char *ref = vms_remote_ref(remote, summary->header->id);
    const char *kept_ref = vms_intern_text(&deletion->refs, ref);
    if (deletion->refs.entries.count > deletion->snapshots.count)
        vms_vec_push(&deletion->snapshots,
                     (struct vms_doomed){remote, kept_ref, vms_message_copy(&deletion->arena, summary), size});
}

static void report(const struct vms_doomed *doomed, bool json, bool dry_run)
{
    const Vms__Header *header = doomed->summary->header;
    if (json) {
        json_t *row = vms_stored_json(doomed->remote, doomed->summary, doomed->size);
        vms_json_flag(row, "deleted", !dry_run);
        vms_json_print(row);
        return;
    }
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer program = {0};
    vms_summary_program(doomed->summary, &program);
    vms_print_line(VMS_PLAIN, "%s %s%s%s (%s, %s, %s)", dry_run ? "Would delete" : "Deleted", doomed->ref,
                   header->name ? " " : "", vms_or(header->name, ""), vms_buffer_text(&program),
                   vms_local_time_label(header->time_ns, false).text, vms_size_label(doomed->size).text);
}

bool vms_deletion_run(const struct vms_deletion *deletion, bool json, bool dry_run, struct vms_error *err)
{
    VMS_EACH(doomed, &deletion->snapshots) {
        if (!dry_run && !vms_remote_delete(doomed->remote, doomed->summary->header->id, err))
            return false;
        report(doomed, json, dry_run);
    }
    return true;
}

void vms_deletion_deinit(struct vms_deletion *deletion)
{
    vms_vec_deinit(&deletion->snapshots);
    vms_interner_deinit(&deletion->refs);
    vms_arena_deinit(&deletion->arena);
}
