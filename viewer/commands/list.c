#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/output/table.h"
#include "viewer/remote/requests.h"

static const struct vms_column columns[] = {
    {"ID", VMS_RIGHT, 0},     {"NAME", VMS_TEXT, 0},
    {"PROCESS", VMS_TEXT, 0}, {"PID", VMS_RIGHT, 3},
    {"TAKEN", VMS_LEFT, 0},   {"FOOTPRINT", VMS_RIGHT, 0},
    {"HEAP", VMS_RIGHT, 0},   {"OWNER", VMS_TEXT, 1},
    {"FILE", VMS_RIGHT, 2},   {0},
};

struct listing {
    bool json;
    struct vms_remote *remote;
    struct vms_table table;
    uint64_t count, bytes;
};

static void listing_deinit(struct listing *listing)
{
    vms_table_deinit(&listing->table);
}

static void add_row(void *context, const Vms__StoredSnapshot *snapshot)
{
    struct listing *listing = context;
    const Vms__Summary *summary = snapshot->summary;
    uint64_t size = snapshot->has_size ? snapshot->size : VMS_UNKNOWN;
    listing->count++;
    listing->bytes = vms_add(listing->bytes, size);
    if (listing->json) {
        vms_json_print(vms_stored_json(listing->remote, summary, size));
        return;
    }
    struct vms_table *table = &listing->table;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer program = {0};
    vms_summary_program(summary, &program);
    vms_table_id(table, summary->header->id);
    vms_table_text(table, VMS_BOLD, vms_or(summary->header->name, ""));
    vms_table_text(table, VMS_CYAN, vms_buffer_text(&program));
    vms_table_id(table, summary->process->pid);
    vms_table_time(table, summary->header->time_ns);
    vms_table_size(table, summary->footprint);
    vms_table_size(table, summary->heap->bytes);
    vms_table_text(table, VMS_PLAIN, summary->header->owner);
    vms_table_size(table, size);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    Vms__ProcessSelector selector;
    Vms__ListStoredSnapshots query = VMS__LIST_STORED_SNAPSHOTS__INIT;
    query.selector = vms_client_names_process(&client) ? &selector : NULL;
    VMS_SCOPED(listing_deinit) struct listing listing = {.json = client.json};
    vms_table_init(&listing.table, columns);
    if ((query.selector && !vms_client_selector(&client, &selector, err)) ||
        !vms_remotes_connect(&client.remotes, NULL, &listing.remote, err) ||
        !vms_remote_list(listing.remote, query, add_row, &listing, err))
        return false;
    if (client.json)
        return true;
    vms_table_finish(&listing.table);
    if (listing.count)
        vms_print_line(VMS_DIM, "%s on %s, taking %s", vms_quantity_label(listing.count, "snapshot").text,
                       listing.remote->name, vms_size_label(listing.bytes).text);
    else
        vms_print_line(VMS_PLAIN, "No snapshot%s is stored on %s; `vmclient take PROCESS` stores one.",
                       query.selector ? " of that process" : "", listing.remote->name);
    return true;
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
