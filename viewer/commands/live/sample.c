#include <string.h>
#include <sys/stat.h>

#include "common/snapshot/sampling.h"
#include "viewer/analysis/calls/merged_tree.h"
#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/import/namer.h"
#include "viewer/output/labels.h"
#include "viewer/output/snapshot_file.h"
#include "viewer/output/terminal.h"
#include "viewer/print/call_graph.h"
#include "viewer/print/missing.h"
#include "viewer/remote/requests.h"

#define TABLE_THRESHOLD 1.0

static bool parse_threshold(const struct vms_client *client, double *threshold, struct vms_error *err)
{
    const char *text = vms_args_value(client->args, "threshold");
    *threshold = client->json ? 0 : TABLE_THRESHOLD;
    if (!text)
        return true;
    char *end;
    *threshold = strtod(text, &end);
    bool is_plain = end > text && end == text + strspn(text, "0123456789.");
    return (is_plain && (!*end || !strcmp(end, "%")) && *threshold <= 100) ||
           vms_fail(err, VMS_ERR_USAGE, "give a percentage from 0 to 100, such as 0.5", "\"%s\" is not a threshold",
                    text);
}

/* A program is often sampled from the folder that holds its executable, which has the same name. */
static bool names_saved_sample(const struct vms_args *args)
{
    struct stat status;
    const char *word = args->words.count ? args->words.items[0] : NULL;
    return word && !vms_args_has(args, "by-name") && !vms_args_has(args, "by-pid") &&
           (strchr(word, '/') || (stat(word, &status) == 0 && S_ISREG(status.st_mode) && !(status.st_mode & S_IXUSR) &&
                                  strspn(word, "0123456789") != strlen(word)));
}

static void print(const struct vms_client *client, const struct vms_model *model, double threshold)
{
    const Vms__Summary *summary = model->summary;
    if (client->json) {
        vms_print_call_graph_json(model, threshold);
        for (size_t i = 0; i < summary->n_missing; i++)
            if (!strcmp(vms_or(summary->missing[i]->what, ""), "samples"))
                vms_print_note("%s", vms_or(summary->missing[i]->why, "some samples are missing"));
        return;
    }
    const char *description = summary->header->description, *host = summary->header->host;
    vms_print_line(VMS_BOLD, "%s (pid %s)%s%s%s%s", vms_or(summary->process->name, "A process"),
                   vms_id_label(summary->process->pid).text, host ? " on " : "", vms_or(host, ""),
                   description ? ", " : "", vms_or(description, ""));
    vms_print_call_graph(model, threshold);
    for (size_t i = 0; i < summary->n_missing; i++) {
        const char *what = vms_or(summary->missing[i]->what, "");
        if (strcmp(what, "heap") != 0 && strcmp(what, "regions") != 0)
            vms_print_missing(&summary->missing[i], 1);
    }
}

static bool show_saved(struct vms_client *client, double threshold, struct vms_error *err)
{
    const struct vms_args *args = client->args;
    if (vms_args_has(args, "duration") || vms_args_has(args, "every") || vms_args_has(args, "output"))
        return vms_fail(err, VMS_ERR_USAGE, "for a process, give its name alone, or its pid",
                        "%s means a file, so --duration, --every and -o do not apply", args->words.items[0]);
    VMS_SCOPED(vms_series_deinit) struct vms_series series = {0};
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    if (!vms_client_open_snap(client, &series, err) ||
        !vms_read_model(&series, vms_series_chosen(&series), NULL, &model, err))
        return false;
    if (!vms_model_has_kind(&model, VMS__BLOCK_KIND__CPU_SAMPLE))
        return vms_fail_missing(&series, &model, "CPU samples", "save some with `vmclient sample PROCESS -o FILE`",
                                err);
    print(client, &model, threshold);
    return true;
}

static bool parse_plan(const struct vms_args *args, Vms__SampleProcess *sample, struct vms_error *err)
{
    struct vms_sampling plan = VMS_USUAL_SAMPLING;
    if (!vms_args_duration(args, "duration", &plan.duration_ns, err) ||
        !vms_args_duration(args, "every", &plan.every_ns, err) || !vms_sampling_check(&plan, VMS_ERR_USAGE, err))
        return false;
    VMS_SET(sample, duration_ns, plan.duration_ns);
    VMS_SET(sample, every_ns, plan.every_ns);
    return true;
}

static bool sample_live(struct vms_client *client, double threshold, struct vms_error *err)
{
    Vms__ProcessSelector selector;
    Vms__SampleProcess sample = VMS__SAMPLE_PROCESS__INIT;
    sample.selector = &selector;
    VMS_SCOPED(vms_model_deinit) struct vms_model model;
    VMS_SCOPED(vms_decoder_deinit) struct vms_decoder decoder;
    VMS_SCOPED(vms_snapshot_file_deinit) struct vms_snapshot_file file = VMS_SNAPSHOT_FILE_INIT;
    VMS_SCOPED(vms_namer_deinit) struct vms_namer namer;
    struct vms_sink *sink = vms_namer_init(&namer, vms_symbol_files_given(), vms_model_init(&model, NULL));
    struct vms_record_sink *to_model = vms_decoder_init(&decoder, VMS_ALL_PARTS, sink);
    const char *path = vms_args_value(client->args, "output");
    struct vms_transfer transfer = {.parts = VMS_ALL_PARTS, .out = path ? &file.sink : to_model};
    struct vms_remote *remote;
    if (!vms_client_selector(client, &selector, err) || !parse_plan(client->args, &sample, err) ||
        (path && !vms_snapshot_file_open(&file, path, sink, err)) ||
        !vms_remotes_connect(&client->remotes, NULL, &remote, err))
        return false;
    bool done = vms_remote_sample(remote, sample, &transfer, err) &&
                (path ? vms_snapshot_file_commit(&file, err) : vms_decoder_finish(&decoder, err));
    vms_progress_clear();
    if (file.write_failed)
        *err->agent = '\0';
    if (!done || vms_output_file_is_stdout(&file.file))
        return done;
    print(client, &model, threshold);
    if (path && !client->json)
        vms_print_field(VMS_GREEN, "Wrote", "%s (%s)", path, vms_size_label(file.writer.size).text);
    return vms_namer_finish(&namer, err) || vms_context(err, "the samples were taken");
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    double threshold;
    if (!parse_threshold(&client, &threshold, err))
        return false;
    return names_saved_sample(args) ? show_saved(&client, threshold, err) : sample_live(&client, threshold, err);
}

static const struct vms_option options[] = {
    VMS_BY_NAME_OPTION,
    VMS_BY_PID_OPTION,
    {"duration", "TIME", "how long to sample (default 5s)", 0},
    {"every", "TIME", "the time between samples (default 10ms)", 0},
    {"threshold", "PERCENT", "hide calls with a smaller share of their thread's samples (default 1)", 0},
    {"output", "FILE", "also save the samples as a .vmsnap file", 'o'},
    {0},
};

const struct vms_command vms_client_sample = {
    .name = "sample",
    .arguments = "PROCESS [--duration TIME] [--every TIME] [OPTION]...",
    .summary = "Show what each thread of a process is doing, as a call graph",
    .details = "Waiting threads are sampled too. To see samples that were saved with -o, or by\n"
               "Apple's sample tool, give their file in place of PROCESS.",
    .examples = "vmclient sample redis-server\n"
                "vmclient sample 4242 --duration 30s --every 50ms -o busy.vmsnap\n"
                "vmclient sample ./busy.vmsnap --threshold 5",
    .options = options,
    .max_words = 1,
    .run = run,
};
