#include <string.h>
#include <sys/stat.h>

#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/output/output_file.h"
#include "viewer/report/html.h"
#include "viewer/report/tab.h"

/* What mail servers commonly accept. */
enum { DEFAULT_MAX_SIZE = 25000000 };

struct report_job {
    const char *path;
    struct vms_new_file file;
    uint64_t max_size, size, snapshots;
    json_t *notes;
};

static void job_deinit(struct report_job *job)
{
    vms_output_file_deinit(&job->file);
    json_decref(job->notes);
}

static bool put(struct report_job *job, const void *data, size_t size, struct vms_error *err)
{
    job->size += size;
    return vms_write_all(job->file.fd, data, size, job->path, err);
}

static bool is_the_output(const struct report_job *job, const struct vms_series *series)
{
    struct stat input, output;
    return !series->remote && stat(series->word, &input) == 0 && stat(job->path, &output) == 0 &&
           S_ISREG(input.st_mode) && input.st_dev == output.st_dev && input.st_ino == output.st_ino;
}

static bool add_tab(struct report_job *job, struct vms_client *client, size_t word, struct vms_error *err)
{
    const struct vms_args *args = client->args;
    VMS_SCOPED(vms_series_deinit) struct vms_series series = {.only_process = vms_args_value(args, "process")};
    VMS_SCOPED(vms_report_tab_deinit) struct vms_report_tab tab = {0};
    if (!vms_series_open(&series, &client->remotes, args->words.items[word], err))
        return false;
    if (is_the_output(job, &series))
        return vms_fail(err, VMS_ERR_USAGE, "give -o another path", "the report would replace %s, which it reads",
                        job->path);
    uint64_t share = (job->max_size - job->size) / (args->words.count - word);
    if (!vms_report_tab_build(&tab, &series, &client->wrappers, share, err))
        return false;
    job->snapshots += tab.snapshots;
    VMS_EACH(note, &tab.notes) {
        vms_print_note("%s: %s", series.word, *note);
        json_array_append_new(job->notes, json_string(*note));
    }
    return put(job, tab.html.data, tab.html.size, err);
}

static void print_result(const struct report_job *job, bool json)
{
    if (!json) {
        vms_print_line(VMS_PLAIN, "Wrote %s (%s): %s; open it in a browser", job->path, vms_size_label(job->size).text,
                       vms_quantity_label(job->snapshots, "snapshot").text);
        return;
    }
    json_t *row = json_object();
    vms_json_text(row, "file", job->path);
    vms_json_number(row, "size", job->size);
    vms_json_number(row, "snapshots", job->snapshots);
    json_object_set(row, "notes", job->notes);
    vms_json_print(row);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    VMS_SCOPED(job_deinit)
    struct report_job job = {.path = vms_args_value(args, "output"),
                             .file = VMS_NEW_FILE_INIT,
                             .max_size = DEFAULT_MAX_SIZE,
                             .notes = json_array()};
    size_t page_size = strlen((const char *)vms_report_page);
    if (!job.path || !*job.path)
        return vms_fail(err, VMS_ERR_USAGE, "", "report needs -o FILE.html");
    if (!vms_args_size(args, "max-size", &job.max_size, err))
        return false;
    if (job.max_size <= page_size)
        return vms_fail(err, VMS_ERR_USAGE, "raise --max-size", "a report without any data takes %s",
                        vms_size_label(page_size).text);
    if (!vms_output_file_open(&job.file, job.path, err) || !put(&job, vms_report_page, page_size, err))
        return false;
    for (size_t word = 0; word < args->words.count; word++)
        if (!add_tab(&job, &client, word, err))
            return false;
    if (!vms_new_file_commit(&job.file, err))
        return false;
    if (!vms_output_file_is_stdout(&job.file))
        print_result(&job, client.json);
    return true;
}

static const struct vms_option options[] = {
    {"output", "FILE", "the HTML file to write", 'o'},
    {"max-size", "SIZE", "merge detail to stay within this size (default 25 MB)", 0},
    VMS_PROCESS_OPTION,
    VMS_ALLOC_FN_OPTION,
    {0},
};

const struct vms_command vms_client_report = {
    .name = "report",
    .arguments = "SNAP... -o FILE.html",
    .summary = "Write one HTML file with interactive views, to open or send",
    .details = "Each SNAP becomes a tab, with its whole series. The file needs no network or\n"
               "server, and holds no block contents, arguments or environment.",
    .examples = "vmclient report load -o load.html\n"
                "vmclient report massif.out.4242 vmmap.txt -o both.html",
    .options = options,
    .min_words = 1,
    .max_words = VMS_ANY_WORDS,
    .run = run,
};
