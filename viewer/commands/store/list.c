#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/output/labels.h"
#include "viewer/print/stored_rows.h"
#include "viewer/remote/requests.h"

static void pass_on(void *answers, const Vms__StoredSnapshot *snapshot)
{
    vms_answer(answers, snapshot);
}

static bool ask(const void *query, struct vms_remote *remote, struct vms_answers *answers, struct vms_error *err)
{
    return vms_remote_list(remote, *(const Vms__ListStoredSnapshots *)query, pass_on, answers, err);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    Vms__ProcessSelector selector;
    Vms__ListStoredSnapshots query = VMS__LIST_STORED_SNAPSHOTS__INIT;
    query.selector = vms_client_names_process(&client) ? &selector : NULL;
    VMS_SCOPED(vms_fleet_deinit) struct vms_fleet fleet = {0};
    if ((query.selector && !vms_client_selector(&client, &selector, err)) ||
        !vms_fleet_init(&fleet, &client.remotes, NULL, err))
        return false;
    VMS_SCOPED(vms_stored_rows_deinit) struct vms_stored_rows rows;
    vms_stored_rows_init(&rows, client.json, fleet.is_many);
    if (!vms_fleet_run(&fleet, &(struct vms_fleet_task){ask, &query, vms_stored_rows_add, &rows, client.json}, err))
        return false;
    vms_stored_rows_finish(&rows);
    VMS_AUTO_FREE char *where = vms_fleet_label(&fleet);
    if (!client.json && rows.count)
        vms_print_line(VMS_DIM, "%s on %s, taking %s", vms_quantity_label(rows.count, "snapshot").text, where,
                       vms_size_label(rows.bytes).text);
    else if (!client.json)
        vms_print_line(VMS_PLAIN, "No snapshot%s is stored on %s; `vmclient take PROCESS` stores one.",
                       query.selector ? " of that process" : "", where);
    return vms_client_finish_fleet(&client, &fleet, err);
}

const struct vms_command vms_client_list = {
    .name = "list",
    .arguments = "[PROCESS]",
    .summary = "List the snapshots that the agent stores",
    .examples = "vmclient list\n"
                "vmclient --agent lab list redis-server",
    .options = (const struct vms_option[]){VMS_BY_NAME_OPTION, VMS_BY_PID_OPTION, {0}},
    .max_words = 1,
    .run = run,
};
