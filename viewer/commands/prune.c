#include "common/base/text.h"
#include "viewer/commands/commands.h"
#include "viewer/commands/deletion.h"
#include "viewer/output/labels.h"
#include "viewer/remote/requests.h"

struct search {
    struct vms_remote *remote;
    struct vms_deletion *deletion;
    uint64_t bytes;
};

static void choose(void *context, const Vms__StoredSnapshot *snapshot)
{
    struct search *search = context;
    if (!vms_text_equal(snapshot->summary->header->owner, search->remote->hello->client_name))
        return;
    vms_deletion_add(search->deletion, search->remote, snapshot->summary, snapshot->size);
    search->bytes = vms_add(search->bytes, snapshot->size);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    if (!vms_args_has(args, "older-than"))
        return vms_fail(err, VMS_ERR_USAGE, "", "prune needs --older-than TIME");
    VMS_SCOPED(vms_deletion_deinit) struct vms_deletion deletion = {0};
    struct search search = {.deletion = &deletion};
    Vms__ListStoredSnapshots query = VMS__LIST_STORED_SNAPSHOTS__INIT;
    query.has_older_than_ns = true;
    if (!vms_args_duration(args, "older-than", &query.older_than_ns, err) ||
        !vms_remotes_connect(&client.remotes, NULL, &search.remote, err))
        return false;
    query.owner = search.remote->hello->client_name;
    bool dry_run = vms_args_has(args, "dry-run");
    if (!vms_remote_list(search.remote, query, choose, &search, err) ||
        !vms_deletion_run(&deletion, client.json, dry_run, err))
        return false;
    if (client.json)
        return true;
    if (deletion.snapshots.count)
        vms_print_line(VMS_DIM, "%s %s on %s", dry_run ? "That would free" : "Freed", vms_size_label(search.bytes).text,
                       search.remote->name);
    else
        vms_print_line(VMS_PLAIN, "None of your snapshots on %s is older than %s.", search.remote->name,
                       vms_args_value(args, "older-than"));
    return true;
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
