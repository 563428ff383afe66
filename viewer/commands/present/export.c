#include <string.h>
#include <sys/stat.h>

#include "common/base/text.h"
#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/export/amounts.h"
#include "viewer/export/contents.h"
#include "viewer/export/folded.h"
#include "viewer/export/massif.h"
#include "viewer/export/pprof.h"
#include "viewer/export/sqlite.h"
#include "viewer/model/figures.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/output/output_file.h"

#define WITH_BLOCKS VMS_PART_BIT(VMS_PART_BLOCKS)
#define FORMAT_HINT "give --format pprof, massif, folded, sqlite or contents"

struct export_job {
    const struct vms_args *args;
    const char *path;
    enum vms_measure measure;
    struct vms_series series;
    struct vms_new_file file;
    struct vms_buffer pending;
    struct vms_export_output out;
    uint64_t snapshots, size; /* written */
};

static void job_deinit(struct export_job *job)
{
    vms_series_deinit(&job->series);
    vms_output_file_deinit(&job->file);
    vms_buffer_deinit(&job->pending);
}

static bool read_chosen(struct export_job *job, struct vms_model *model, struct vms_error *err)
{
    job->snapshots = 1;
    return vms_read_model(&job->series, vms_series_chosen(&job->series), NULL, model, err);
}

/* The reader of the file may never show these, or the format has no place for them. */
static void note_caveats(const struct vms_model *model)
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

static void note_mappings(uint64_t bytes, const char *remedy)
{
    if (bytes)
        vms_print_note("%s of raw mappings is not counted as heap; %s", vms_size_label(bytes).text, remedy);
}

static bool export_pprof(struct export_job *job, struct vms_error *err)
{
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    if (!read_chosen(job, &model, err))
        return false;
    struct vms_amount_sums sums = vms_amount_sums(&model);
    if (!sums.cpu_samples && !vms_require_heap_or_mappings(&job->series, &model, err))
        return false;
    VMS_SCOPED(vms_pprof_release) struct vms_pprof *pprof = vms_pprof_create(&model, &job->out);
    if (vms_args_has(job->args, "with-tags")) {
        if (!vms_series_read(&job->series, vms_series_chosen(&job->series), WITH_BLOCKS, vms_pprof_tag_blocks(pprof),
                             err))
            return false;
        if (!vms_pprof_tagged_blocks(pprof) && (sums.heap_bytes || sums.cpu_samples))
            return vms_fail_missing(&job->series, &model, "blocks", "it holds only totals; leave out --with-tags", err);
    }
    note_caveats(&model);
    note_mappings(sums.mapping_bytes, "pprof shows it with -sample_index=mapped");
    return vms_pprof_finish(pprof, err);
}

static bool check_measure(struct export_job *job, const struct vms_model *model, struct vms_amount_sums sums,
                          struct vms_error *err)
{
    if (job->measure == VMS_MEASURE_SAMPLES)
        return sums.cpu_samples ||
               vms_fail_missing(&job->series, model, "CPU samples", "choose another --measure", err);
    if (job->measure == VMS_MEASURE_MAPPINGS)
        return sums.mapping_bytes || model->summary->heap->mapping_bytes == 0 ||
               vms_fail_missing(&job->series, model, "mappings", NULL, err);
    if (!vms_require_heap(&job->series, model, err))
        return false;
    note_mappings(sums.mapping_bytes, "--measure mappings exports it");
    return job->measure != VMS_MEASURE_BLOCKS || sums.heap_blocks != VMS_UNKNOWN ||
           vms_fail_missing(&job->series, model, "block counts", "its source gives only bytes; use --measure heap",
                            err);
}

static bool export_folded(struct export_job *job, struct vms_error *err)
{
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    if (!read_chosen(job, &model, err))
        return false;
    struct vms_amount_sums sums = vms_amount_sums(&model);
    if (!vms_args_has(job->args, "measure") && !sums.has_heap && sums.cpu_samples)
        job->measure = VMS_MEASURE_SAMPLES;
    if (!check_measure(job, &model, sums, err))
        return false;
    note_caveats(&model);
    return vms_folded_write(&model, job->measure, &job->out, err);
}

/* A profile keeps the peak that it recorded, or its lack of one. */
static bool find_peak(struct vms_series *series, size_t *peak, struct vms_error *err)
{
    struct vms_series_peaks peaks;
    *peak = series->first;
    if (series->end - series->first == 1)
        return true;
    const Vms__Summary *first = vms_series_summary(series, series->first, err);
    if (!first || !vms_series_find_peaks(series, &peaks, err))
        return false;
    *peak = peaks.recorded != SIZE_MAX || first->header->has_elapsed ? peaks.recorded : peaks.highest_total;
    return true;
}

static bool export_massif(struct export_job *job, struct vms_error *err)
{
    struct vms_series *series = &job->series;
    struct vms_massif_writer writer = {.out = &job->out};
    size_t peak;
    uint64_t most_mapped = 0;
    if (!find_peak(series, &peak, err))
        return false;
    for (size_t i = series->first; i < series->end; i++) {
        VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
        if (!vms_read_model(series, i, NULL, &model, err))
            return false;
        struct vms_amount_sums sums = vms_amount_sums(&model);
        bool is_last_chance = i + 1 == series->end && !writer.snapshots;
        if ((is_last_chance || (sums.has_heap && i == peak)) && !vms_require_heap(series, &model, err))
            return false;
        if (sums.has_heap && !vms_massif_write(&writer, &model, i == peak, err))
            return false;
        if (i == peak)
            note_caveats(&model);
        most_mapped = VMS_MAX(most_mapped, sums.mapping_bytes);
    }
    job->snapshots = writer.snapshots;
    if (writer.snapshots < series->end - series->first)
        vms_print_note("this leaves out %s without a known heap",
                       vms_quantity_label(series->end - series->first - writer.snapshots, "snapshot").text);
    note_mappings(most_mapped, "a massif file has no place for it, but pprof, folded and sqlite have");
    return true;
}

static bool export_sqlite(struct export_job *job, struct vms_error *err)
{
    struct vms_series *series = &job->series;
    VMS_SCOPED(vms_database_release) struct vms_database *database = NULL;
    if (!job->file.temporary_path)
        return vms_fail(err, VMS_ERR_USAGE, "give -o the path of a file", "a database cannot be written to %s",
                        job->path);
    if (!vms_database_create(job->file.temporary_path, job->path, &database, err))
        return false;
    for (size_t i = series->first; i < series->end; i++, job->snapshots++) {
        VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
        VMS_AUTO_FREE char *ref = vms_series_ref(series, i);
        if (!vms_read_model(series, i, NULL, &model, err) || !vms_database_add(database, &model, i, ref, err) ||
            !vms_series_read(series, i, WITH_BLOCKS, vms_database_blocks(database), err))
            return false;
        if (i == vms_series_chosen(series))
            note_caveats(&model);
    }
    return vms_database_finish(database, err);
}

static bool export_contents(struct export_job *job, struct vms_error *err)
{
    VMS_SCOPED(vms_model_deinit) struct vms_model core = {0}, again = {0};
    VMS_SCOPED(vms_contents_folder_deinit) struct vms_contents_folder folder = VMS_CONTENTS_FOLDER_INIT;
    static const char hint[] = "take it with --with-contents";
    if (!read_chosen(job, &core, err))
        return false;
    if (!core.summary->header->with_contents)
        return vms_fail_missing(&job->series, &core, "contents", hint, err);
    if (!vms_contents_folder_open(&folder, job->path, core.processes.count > 1, err) ||
        !vms_read_model(&job->series, vms_series_chosen(&job->series), &folder.visitor, &again, err))
        return false;
    if (!folder.files && core.summary->heap->bytes)
        return vms_fail_missing(&job->series, &core, "contents", NULL, err);
    const Vms__Missing *missing = vms_model_find_missing(&core, "contents");
    if (missing)
        vms_print_note("some contents are missing: %s", vms_or(missing->why, "?"));
    job->size = folder.bytes;
    return vms_contents_folder_commit(&folder, err);
}

static const struct format {
    const char *name, *own_option;
    bool (*write)(struct export_job *job, struct vms_error *err);
    bool is_folder;
} formats[] = {
    {"pprof", "with-tags", export_pprof, false}, {"massif", NULL, export_massif, false},
    {"folded", "measure", export_folded, false}, {"sqlite", NULL, export_sqlite, false},
    {"contents", NULL, export_contents, true},
};

static bool parse_format(const struct vms_args *args, const struct format **chosen, struct vms_error *err)
{
    const char *name = vms_args_value(args, "format");
    if (!name)
        return vms_fail(err, VMS_ERR_USAGE, FORMAT_HINT, "export needs a format");
    for (const struct format *format = formats; format < formats + VMS_COUNT(formats); format++) {
        if (!strcmp(format->name, name))
            *chosen = format;
        else if (format->own_option && vms_args_has(args, format->own_option))
            return vms_fail(err, VMS_ERR_USAGE, "", "--%s goes only with --format %s", format->own_option,
                            format->name);
    }
    return *chosen || vms_fail(err, VMS_ERR_USAGE, FORMAT_HINT, "\"%s\" is not a format", name);
}

static bool parse_measure(const struct vms_args *args, enum vms_measure *measure, struct vms_error *err)
{
    static const char *const names[] = {"heap", "blocks", "mappings", "samples"};
    const char *name = vms_args_has(args, "measure") ? vms_args_value(args, "measure") : names[0];
    for (*measure = 0; *measure < VMS_COUNT(names); ++*measure)
        if (!strcmp(name, names[*measure]))
            return true;
    return vms_fail(err, VMS_ERR_USAGE, "choose heap, blocks, mappings or samples", "\"%s\" is not a measure", name);
}

static bool is_the_input(const struct export_job *job)
{
    struct stat input, output;
    return !job->series.remote && stat(job->series.word, &input) == 0 && stat(job->path, &output) == 0 &&
           S_ISREG(input.st_mode) && input.st_dev == output.st_dev && input.st_ino == output.st_ino;
}

static bool write_file(struct export_job *job, const struct format *format, struct vms_error *err)
{
    struct stat status;
    if (is_the_input(job))
        return vms_fail(err, VMS_ERR_USAGE, "give -o another path", "the export would replace %s, which it reads",
                        job->path);
    if (!vms_output_file_open(&job->file, job->path, err))
        return false;
    job->out = (struct vms_export_output){&job->pending, job->file.fd, job->path};
    if (!format->write(job, err) || !vms_new_file_commit(&job->file, err))
        return false;
    job->size = fstat(job->file.fd, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : VMS_UNKNOWN;
    return true;
}

static void report(const struct export_job *job, const struct format *format, bool json)
{
    if (!json) {
        vms_print_line(VMS_PLAIN, "Wrote %s (%s): %s as %s", job->path, vms_size_label(job->size).text,
                       vms_quantity_label(job->snapshots, "snapshot").text, format->name);
        return;
    }
    json_t *row = json_object();
    vms_json_text(row, "file", job->path);
    vms_json_text(row, "format", format->name);
    vms_json_number(row, "size", job->size);
    vms_json_number(row, "snapshots", job->snapshots);
    vms_json_text(row, "agent", job->series.remote ? job->series.remote->name : NULL);
    vms_json_print(row);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    VMS_SCOPED(job_deinit)
    struct export_job job = {.args = args, .path = vms_args_value(args, "output"), .file = VMS_NEW_FILE_INIT};
    const struct format *format = NULL;
    if (!parse_format(args, &format, err) || !parse_measure(args, &job.measure, err))
        return false;
    if (!job.path || !*job.path)
        return vms_fail(err, VMS_ERR_USAGE, "", "export needs -o PATH");
    if (!vms_client_open_snap(&client, &job.series, err) ||
        !(format->is_folder ? format->write(&job, err) : write_file(&job, format, err)))
        return false;
    if (!vms_output_file_is_stdout(&job.file))
        report(&job, format, client.json);
    return true;
}

static const struct vms_option options[] = {
    {"format", "FORMAT", "pprof, massif, folded, sqlite or contents", 0},
    {"output", "PATH", "the file to write; for contents, a new folder", 'o'},
    {"with-tags", NULL, "pprof: a sample for each block, with labels", 0},
    {"measure", "WHAT", "folded: heap, blocks, mappings or samples", 0},
    VMS_PROCESS_OPTION,
    {0},
};

const struct vms_command vms_client_export = {
    .name = "export",
    .arguments = "SNAP --format FORMAT -o PATH",
    .summary = "Write a snapshot for pprof, ms_print, flame graphs or SQLite",
    .details = "massif and sqlite take a whole series; the other formats take one snapshot.\n"
               "contents makes a folder with a file for each block, named by its address.",
    .examples = "vmclient export before --format pprof --with-tags -o heap.pb.gz\n"
                "vmclient export nightly --format massif -o massif.out\n"
                "vmclient export app.vmsnap --format sqlite -o app.db",
    .options = options,
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
