#include "viewer/commands/commands.h"
#include "viewer/commands/store/deletion.h"
#include "viewer/import/stored.h"

/* With --series a name means all its snapshots, even if they are of different programs. */
static bool open_series(struct vms_series *series, struct vms_client *client, const char *snap, struct vms_error *err)
{
    if (vms_series_open(series, &client->remotes, snap, err))
        return true;
    struct vms_stored_name name;
    if (err->code != VMS_ERR_AMBIGUOUS || !vms_args_has(client->args, "series") ||
        !vms_stored_name_parse(snap, &series->arena, &name))
        return false;
    name.any_program = true;
    series->points.count = 0;
    bool opened = vms_stored_open(series, &client->remotes, &name, err);
    series->end = series->points.count;
    return opened;
}

static bool choose(struct vms_client *client, const char *snap, struct vms_deletion *deletion, struct vms_error *err)
{
    VMS_SCOPED(vms_series_deinit) struct vms_series series = {0};
    if (!open_series(&series, client, snap, err))
        return false;
    if (!series.remote)
        return vms_fail(err, VMS_ERR_USAGE, "delete works on an agent's store; remove a file with rm", "%s is a file",
                        series.word);
    if (series.end - series.first > 1 && !vms_args_has(client->args, "series")) {
        vms_fail(err, VMS_ERR_USAGE, "", "\"%s\" is a series of %zu snapshots", snap, series.points.count);
        vms_hint(err, "add --series to delete them all, or pick one, as in %s@0", snap);
        return vms_blame_agent(series.remote->name, err);
    }
    for (size_t i = series.first; i < series.end; i++)
        vms_deletion_add(deletion, series.remote, series.points.items[i].summary, series.points.items[i].size);
    return true;
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    VMS_SCOPED(vms_deletion_deinit) struct vms_deletion deletion = {0};
    VMS_EACH(snap, &args->words) {
        if (!choose(&client, *snap, &deletion, err))
            return false;
    }
    return vms_deletion_run(&deletion, client.json, err);
}

const struct vms_command vms_client_delete = {
    .name = "delete",
    .arguments = "SNAP... [--series]",
    .summary = "Delete snapshots that you stored",
    .details = "If any SNAP cannot be found, nothing is deleted.",
    .examples = "vmclient delete 12 lab:40\n"
                "vmclient delete nightly --series",
    .options = (const struct vms_option[]){{"series", NULL, "let a name mean all the snapshots that have it", 0}, {0}},
    .min_words = 1,
    .max_words = VMS_ANY_WORDS,
    .run = run,
};
