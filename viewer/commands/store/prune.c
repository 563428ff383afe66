#include "common/base/text.h"
#include "viewer/commands/commands.h"
#include "viewer/commands/store/deletion.h"
#include "viewer/output/labels.h"
#include "viewer/remote/requests.h"

struct pruning {
    Vms__ListStoredSnapshots query;
    bool json, dry_run;
    uint64_t count, bytes;
};

struct search {
    const char *owner;
    VMS_VEC(Vms__StoredSnapshot *) found;
    struct vms_arena arena;
};

static void search_deinit(struct search *search)
{
    vms_vec_deinit(&search->found);
    vms_arena_deinit(&search->arena);
}

static void choose(void *context, const Vms__StoredSnapshot *snapshot)
{
    struct search *search = context;
    if (vms_text_equal(snapshot->summary->header->owner, search->owner))
        vms_vec_push(&search->found, vms_message_copy(&search->arena, snapshot));
}

static bool prune(const void *question, struct vms_remote *remote, struct vms_answers *answers, struct vms_error *err)
{
    const struct pruning *pruning = question;
    Vms__ListStoredSnapshots query = pruning->query;
    query.owner = remote->hello->client_name;
    VMS_SCOPED(search_deinit) struct search search = {.owner = query.owner};
    if (!vms_remote_list(remote, query, choose, &search, err))
        return false;
    VMS_EACH(snapshot, &search.found) {
        if (pruning->dry_run || vms_remote_delete(remote, (*snapshot)->summary->header->id, err))
            vms_answer(answers, *snapshot);
        else if (err->code != VMS_ERR_SNAPSHOT_NOT_FOUND) /* it may have expired meanwhile */
            return false;
    }
    return true;
}

static void show(void *view, const char *agent, const void *message)
{
    struct pruning *pruning = view;
    const Vms__StoredSnapshot *snapshot = message;
    pruning->count++;
    pruning->bytes = vms_add(pruning->bytes, snapshot->size);
    vms_report_deletion(agent, snapshot->summary, snapshot->size, pruning->json, pruning->dry_run);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    if (!vms_args_has(args, "older-than"))
        return vms_fail(err, VMS_ERR_USAGE, "", "prune needs --older-than TIME");
    struct pruning pruning = {VMS__LIST_STORED_SNAPSHOTS__INIT, .json = client.json,
                              .dry_run = vms_args_has(args, "dry-run")};
    pruning.query.has_older_than_ns = true;
    VMS_SCOPED(vms_fleet_deinit) struct vms_fleet fleet = {0};
    if (!vms_args_duration(args, "older-than", &pruning.query.older_than_ns, err) ||
        !vms_fleet_init(&fleet, &client.remotes, NULL, err) ||
        !vms_fleet_run(&fleet, &(struct vms_fleet_task){prune, &pruning, show, &pruning, true}, err))
        return false;
    VMS_AUTO_FREE char *where = vms_fleet_label(&fleet);
    if (!client.json && pruning.count)
        vms_print_line(VMS_DIM, "%s %s on %s", pruning.dry_run ? "That would free" : "Freed",
                       vms_size_label(pruning.bytes).text, where);
    else if (!client.json)
        vms_print_line(VMS_PLAIN, "None of your snapshots on %s is older than %s.", where,
                       vms_args_value(args, "older-than"));
    return vms_client_finish_fleet(&client, &fleet, err);
}

static const struct vms_option options[] = {
    {"older-than", "TIME", "such as 12h or 30d, by the agent's clock", 0},
    {"dry-run", NULL, "only list what would be deleted", 0},
    {0},
};

const struct vms_command vms_client_prune = {
    .name = "prune",
    .arguments = "--older-than TIME [--dry-run]",
    .summary = "Delete your old snapshots, named ones too",
    .examples = "vmclient prune --older-than 30d --dry-run",
    .options = options,
    .run = run,
};
