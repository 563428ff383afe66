#include "viewer/export/exporter.h"

#include "viewer/export/amounts.h"
#include "viewer/model/figures.h"
#include "viewer/output/labels.h"

bool vms_export_read_chosen(struct vms_export_job *job, struct vms_model *model, struct vms_error *err)
{
    job->snapshots = 1;
    return vms_read_model(&job->series, vms_series_chosen(&job->series), NULL, model, err);
}

void vms_export_note_caveats(const struct vms_model *model)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer sampling = {0};
    if (vms_describe_sampling(model, &sampling))
        vms_print_note("%s", vms_buffer_text(&sampling));
    static const char *const about_stacks[] = {"stacks", "symbols", "live bytes"};
    for (size_t i = 0; i < VMS_COUNT(about_stacks); i++) {
        const Vms__Missing *missing = vms_model_find_missing(model, about_stacks[i]);
        if (missing)
            vms_print_note("missing %s: %s; %s", missing->what, vms_or(missing->why, "?"),
                           vms_or(missing->hint, "see `show`"));
    }
}

void vms_export_note_mappings(uint64_t bytes, const char *hint)
{
    if (bytes)
        vms_print_note("%s of raw mappings is not counted as heap; %s", vms_size_label(bytes).text, hint);
}
