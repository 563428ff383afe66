#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/output/snapshot_file.h"
#include "viewer/output/terminal.h"

static bool write_series(struct vms_series *series, struct vms_snapshot_file *file, size_t *lost, struct vms_error *err)
{
    bool done = true;
    for (size_t i = series->first; done && i < series->end; i++)
        done = series->source->copy(series, i, &file->sink, err) || vms_series_skip_lost(series, lost, err);
    done = done && vms_snapshot_file_commit(file, err);
    vms_progress_clear();
    vms_series_note_lost(series, *lost);
    if (file->write_failed)
        *err->agent = '\0';
    return done;
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    const char *path = vms_args_value(args, "output");
    if (!path)
        return vms_fail(err, VMS_ERR_USAGE, "", "download needs -o FILE");
    VMS_SCOPED(vms_snapshot_file_deinit) struct vms_snapshot_file file = VMS_SNAPSHOT_FILE_INIT;
    VMS_SCOPED(vms_series_deinit) struct vms_series series = {0};
    size_t lost = 0;
    if (!vms_snapshot_file_open(&file, path, NULL, err) || !vms_client_open_snap(&client, &series, err) ||
        !write_series(&series, &file, &lost, err))
        return false;
    if (vms_output_file_is_stdout(&file.file))
        return true;

    const char *agent = series.remote ? series.remote->name : NULL;
    if (client.json) {
        json_t *row = json_object();
        vms_json_text(row, "file", path);
        vms_json_number(row, "size", file.writer.size);
        vms_json_number(row, "snapshots", series.end - series.first - lost);
        vms_json_text(row, "agent", agent);
        vms_json_print(row);
    } else {
        vms_print_line(VMS_PLAIN, "Wrote %s (%s): %s from %s", path, vms_size_label(file.writer.size).text,
                       vms_quantity_label(series.end - series.first - lost, "snapshot").text,
                       vms_or(agent, series.word));
    }
    return true;
}

const struct vms_command vms_client_download = {
    .name = "download",
    .arguments = "SNAP -o FILE",
    .summary = "Save a stored snapshot, or a whole series, as a file",
    .details = "The data is checked as it arrives, and the file appears only when complete.",
    .examples = "vmclient download before -o before.vmsnap\n"
                "vmclient download lab:nightly@peak -o worst.vmsnap",
    .options = (const struct vms_option[]){{"output", "FILE", "the file to write", 'o'}, {0}},
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
