#include "common/base/text.h"
#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/commands/live/naming.h"
#include "viewer/import/namer.h"
#include "viewer/output/json.h"
#include "viewer/output/snapshot_file.h"
#include "viewer/output/terminal.h"
#include "viewer/print/stored_rows.h"
#include "viewer/remote/requests.h"

/* The summary needs only the core, so the blocks stay on the agent. */
static bool take_summary(struct vms_remote *remote, const Vms__TakeLiveSnapshot *take, struct vms_sink *out,
                         uint64_t *id, struct vms_error *err)
{
    VMS_SCOPED(vms_decoder_deinit) struct vms_decoder decoder;
    struct vms_transfer transfer = {.parts = VMS_CORE_ONLY, .out = vms_decoder_init(&decoder, VMS_CORE_ONLY, out)};
    if (!vms_remote_take(remote, *take, &transfer, err))
        return false;
    *id = transfer.id;
    return vms_decoder_finish(&decoder, err) || vms_blame_agent(remote->name, err);
}

static bool take_to_file(struct vms_remote *remote, const Vms__TakeLiveSnapshot *take, struct vms_snapshot_file *file,
                         uint64_t *id, struct vms_error *err)
{
    struct vms_transfer transfer = {.parts = VMS_ALL_PARTS, .out = &file->sink};
    bool done = vms_remote_take(remote, *take, &transfer, err) && vms_snapshot_file_commit(file, err);
    *id = transfer.id;
    if (file->write_failed)
        *err->agent = '\0';
    if (!done && *id != VMS_UNKNOWN) {
        VMS_AUTO_FREE char *ref = vms_remote_ref(remote, *id);
        vms_hint(err, "%s; the snapshot is stored, and `vmclient download %s -o FILE` gets it", err->hint, ref);
    }
    return done;
}

static void report(struct vms_client *client, const struct vms_remote *remote, const struct vms_model *model,
                   uint64_t id, const struct vms_snapshot_file *file)
{
    const char *path = vms_args_value(client->args, "output");
    VMS_AUTO_FREE char *ref = id == VMS_UNKNOWN ? vms_strdup(path) : vms_remote_ref(remote, id);
    struct vms_whereabouts where = {ref, remote->name};
    if (client->json) {
        json_t *row = vms_overview_json(model->summary, where);
        vms_json_number(row, "id", id);
        vms_json_text(row, "file", path);
        vms_json_print(row);
        return;
    }
    vms_print_overview(model, where, &client->wrappers);
    if (path)
        vms_print_field(VMS_GREEN, "Wrote", "%s (%s)", path, vms_size_label(file->writer.size).text);
}

static const char *stored_name(const Vms__TakeLiveSnapshot *take)
{
    return take->no_store ? NULL : take->name;
}

static bool take_and_summarise(const void *take, struct vms_remote *remote, struct vms_answers *answers,
                               struct vms_error *err)
{
    VMS_SCOPED(vms_summarizer_deinit) struct vms_summarizer summarizer;
    VMS_SCOPED(vms_decoder_deinit) struct vms_decoder decoder;
    struct vms_transfer transfer = {.parts = VMS_CORE_ONLY,
                                    .out = vms_decoder_init(&decoder, VMS_CORE_ONLY, vms_summarizer_init(&summarizer))};
    VMS_SCOPED(vms_naming_deinit) struct vms_naming naming = {0};
    if (!vms_naming_init(&naming, remote, stored_name(take), err) ||
        !vms_remote_take(remote, *(const Vms__TakeLiveSnapshot *)take, &transfer, err) ||
        !vms_decoder_finish(&decoder, err))
        return false;
    vms_naming_check(&naming, summarizer.summary);
    Vms__StoredSnapshot snapshot = VMS__STORED_SNAPSHOT__INIT;
    snapshot.summary = summarizer.summary;
    VMS_SET_KNOWN(&snapshot, size, transfer.size);
    vms_answer(answers, &snapshot);
    return true;
}

static bool take_on_many(struct vms_client *client, struct vms_fleet *fleet, const Vms__TakeLiveSnapshot *take,
                         struct vms_error *err)
{
    if (vms_args_has(client->args, "output"))
        return vms_fail(err, VMS_ERR_USAGE, "take them with --name, and then `vmclient download AGENT:NAME -o FILE`",
                        "-o holds the snapshot of one agent, and --agent means several");
    VMS_SCOPED(vms_stored_rows_deinit) struct vms_stored_rows rows;
    vms_stored_rows_init(&rows, client->json, true);
    if (!vms_fleet_run(
            fleet, &(struct vms_fleet_task){take_and_summarise, take, vms_stored_rows_add, &rows, client->json}, err))
        return false;
    vms_stored_rows_finish(&rows);
    return vms_client_finish_fleet(client, fleet, err);
}

/* The file is here, so it goes to this machine's own agent, whichever is the default. The caller frees *path. */
static bool choose_core(struct vms_client *client, char **path, struct vms_error *err)
{
    const struct vms_args *args = client->args;
    if (vms_client_names_process(client) || vms_args_has(args, "all") || vms_args_has(args, "tree"))
        return vms_fail(err, VMS_ERR_USAGE, "give either a process or --core FILE",
                        "--core takes the one process that is in the file");
    if (vms_args_has(args, "agent") && !vms_text_equal(vms_args_value(args, "agent"), VMS_LOCAL_AGENT))
        return vms_fail(err, VMS_ERR_USAGE, "copy the file here, and leave --agent out",
                        "--core reads a file on this machine, and never through another agent");
    client->remotes.chosen = VMS_LOCAL_AGENT;
    *path = realpath(vms_args_value(args, "core"), NULL);
    return *path || vms_fail_errno(err, "open", vms_args_value(args, "core"));
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    Vms__ProcessSelector selector;
    Vms__TakeLiveSnapshot take = VMS__TAKE_LIVE_SNAPSHOT__INIT;
    take.name = vms_borrow(vms_args_value(args, "name"));
    VMS_SET(&take, with_contents, vms_args_has(args, "with-contents"));
    VMS_SET(&take, find_leaks, vms_args_has(args, "find-leaks"));
    VMS_SET(&take, no_store, vms_args_has(args, "no-store"));
    VMS_AUTO_FREE char *core_path = NULL;
    bool is_chosen = vms_args_has(args, "core") ? choose_core(&client, &core_path, err)
                                                : vms_client_selector(&client, &selector, err);
    if (!is_chosen || (take.name && !vms_check_name("snapshot", take.name, err)))
        return false;
    take.core_path = core_path;
    take.selector = core_path ? NULL : &selector;

    VMS_SCOPED(vms_fleet_deinit) struct vms_fleet fleet = {0};
    if (!vms_fleet_init(&fleet, &client.remotes, NULL, err))
        return false;
    if (fleet.is_many)
        return take_on_many(&client, &fleet, &take, err);

    VMS_SCOPED(vms_model_deinit) struct vms_model model;
    VMS_SCOPED(vms_snapshot_file_deinit) struct vms_snapshot_file file = VMS_SNAPSHOT_FILE_INIT;
    VMS_SCOPED(vms_namer_deinit) struct vms_namer namer;
    struct vms_sink *sink = vms_namer_init(&namer, vms_symbol_files_given(), vms_model_init(&model, NULL));
    const char *path = vms_args_value(args, "output");
    struct vms_remote *remote;
    VMS_SCOPED(vms_naming_deinit) struct vms_naming naming = {0};
    if ((path && !vms_snapshot_file_open(&file, path, sink, err)) ||
        !vms_remotes_connect(&client.remotes, NULL, &remote, err) ||
        !vms_naming_init(&naming, remote, stored_name(&take), err))
        return false;
    uint64_t id = VMS_UNKNOWN;
    bool done = path ? take_to_file(remote, &take, &file, &id, err) : take_summary(remote, &take, sink, &id, err);
    vms_progress_clear();
    if (done && !vms_output_file_is_stdout(&file.file))
        report(&client, remote, &model, id, &file);
    if (done)
        vms_naming_check(&naming, model.summary);
    return done && (vms_namer_finish(&namer, err) || vms_context(err, "the snapshot was taken"));
}

static const struct vms_option options[] = {
    VMS_BY_NAME_OPTION,
    VMS_BY_PID_OPTION,
    VMS_ALL_OPTION,
    VMS_TREE_OPTION,
    {"core", "FILE", "read a local .memgraph file instead of a process; needs a Mac", 0},
    {"name", "NAME", "store it under this name, so that it never expires", 0},
    {"with-contents", NULL, "include the bytes in each block, which may hold secrets", 0},
    {"find-leaks", NULL, "mark the blocks that nothing points to; pauses the process", 0},
    {"output", "FILE", "also write it to a file on this machine", 'o'},
    {"no-store", NULL, "keep no copy on the agent", 0},
    VMS_ALLOC_FN_OPTION,
    {0},
};

const struct vms_command vms_client_take = {
    .name = "take",
    .arguments = "PROCESS [--name NAME] [-o FILE] [OPTION]...",
    .summary = "Take a snapshot, store it on the agent and say where the memory is",
    .details = "Snapshots that share a name form a series.\n"
               "Stacks need a program that was started with `vmagent run -- PROGRAM`.",
    .examples = "vmclient take redis-server --name before\n"
                "vmclient take --by-pid 4242 --no-store -o app.vmsnap\n"
                "vmclient take --core App.memgraph --find-leaks\n"
                "vmclient --agent lab take --by-name nginx --all",
    .options = options,
    .max_words = 1,
    .run = run,
};
