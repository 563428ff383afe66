#include "viewer/remote/watches.h"

#include "common/base/text.h"
#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/output/table.h"

static const struct vms_column columns[] = {
    {"NAME", VMS_TEXT, 0},    {"PROCESS", VMS_TEXT, 0}, {"EVERY", VMS_RIGHT, 0}, {"POINTS", VMS_RIGHT, 0},
    {"STARTED", VMS_LEFT, 2}, {"OWNER", VMS_TEXT, 1},   {"STATE", VMS_TEXT, 0},  {0},
};

struct listing {
    bool json;
    const char *agent;
    struct vms_table table;
    size_t count;
};

static void listing_deinit(struct listing *listing)
{
    vms_table_deinit(&listing->table);
}

static uint64_t unless_zero(uint64_t value)
{
    return value ? value : VMS_UNKNOWN;
}

static void print_json(const struct listing *listing, const Vms__Watch *watch)
{
    const Vms__StartWatch *settings = watch->settings;
    const Vms__ProcessSelector *selector = settings->selector;
    json_t *row = json_object();
    vms_json_text(row, "name", settings->name);
    vms_json_text(row, "owner", watch->owner);
    vms_json_text(row, "agent", listing->agent);
    json_t *process = vms_json_child(row, "process");
    vms_json_number(process, "pid",
                    selector->kind_case == VMS__PROCESS_SELECTOR__KIND_BY_PID ? selector->by_pid : VMS_UNKNOWN);
    vms_json_text(process, "name",
                  selector->kind_case == VMS__PROCESS_SELECTOR__KIND_BY_NAME ? selector->by_name : NULL);
    vms_json_time(row, "started", unless_zero(watch->start_time_ns));
    vms_json_number(row, "points", watch->points);
    vms_json_number(row, "every_ns", settings->every_ns);
    vms_json_number(row, "slowed_to_ns", unless_zero(watch->slowed_to_ns));
    vms_json_number(row, "count", unless_zero(settings->count));
    vms_json_number(row, "duration_ns", unless_zero(settings->duration_ns));
    vms_json_number(row, "when_grown", unless_zero(settings->when_grown));
    vms_json_flag(row, "blocks", settings->blocks);
    vms_json_flag(row, "pages", settings->pages);
    vms_json_flag(row, "detached", settings->detach);
    vms_json_text(row, "last_error", watch->last_error ? watch->last_error->message : NULL);
    vms_json_print(row);
}

static bool add_row(void *context, const Vms__Watch *watch, struct vms_error *err)
{
    (void)err;
    struct listing *listing = context;
    listing->count++;
    if (listing->json) {
        print_json(listing, watch);
        return true;
    }
    const Vms__StartWatch *settings = watch->settings;
    const Vms__ProcessSelector *selector = settings->selector;
    struct vms_table *table = &listing->table;
    vms_table_text(table, VMS_BOLD, settings->name);
    vms_table_text(table, VMS_CYAN,
                   selector->kind_case == VMS__PROCESS_SELECTOR__KIND_BY_NAME ? selector->by_name
                                                                              : vms_id_label(selector->by_pid).text);
    vms_table_text(table, VMS_PLAIN, vms_duration_label(VMS_MAX(settings->every_ns, watch->slowed_to_ns)).text);
    vms_table_count(table, watch->points);
    vms_table_time(table, unless_zero(watch->start_time_ns));
    vms_table_text(table, VMS_PLAIN, watch->owner);
    if (watch->last_error)
        vms_table_text_aside(table, VMS_RED, "failing", watch->last_error->message);
    else
        vms_table_text(table, VMS_GREEN, settings->detach ? "detached" : "attached");
    return true;
}

static bool list(struct vms_client *client, struct vms_remote *remote, struct vms_error *err)
{
    VMS_SCOPED(listing_deinit) struct listing listing = {.json = client->json, .agent = remote->name};
    vms_table_init(&listing.table, columns);
    if (!vms_remote_list_watches(remote, (struct vms_watch_listener){.status = add_row, .context = &listing}, err))
        return false;
    vms_table_finish(&listing.table);
    if (!listing.count && !client->json)
        vms_print_line(VMS_PLAIN, "No watch runs on %s; `vmclient watch PROCESS --name NAME --detach` starts one.",
                       remote->name);
    return true;
}

static bool stop(struct vms_client *client, struct vms_remote *remote, const char *name, struct vms_error *err)
{
    if (!vms_remote_stop_watch(remote, name, err))
        return false;
    if (!client->json) {
        vms_print_line(VMS_PLAIN, "Stopped %s on %s; its snapshots are kept.", name, remote->name);
        return true;
    }
    json_t *row = json_object();
    vms_json_text(row, "name", name);
    vms_json_text(row, "agent", remote->name);
    vms_json_flag(row, "stopped", true);
    vms_json_print(row);
    return true;
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    bool is_stop = args->words.count == 2 && vms_text_equal(args->words.items[0], "stop");
    if (args->words.count && !is_stop)
        return vms_fail(err, VMS_ERR_USAGE, "", "watches takes nothing, or \"stop\" and a name");
    struct vms_remote *remote;
    if (!vms_remotes_connect(&client.remotes, NULL, &remote, err))
        return false;
    return is_stop ? stop(&client, remote, args->words.items[1], err) : list(&client, remote, err);
}

const struct vms_command vms_client_watches = {
    .name = "watches",
    .arguments = "[stop NAME]",
    .summary = "List the watches that run on the agent, or stop one of yours",
    .examples = "vmclient watches\n"
                "vmclient --agent lab watches stop week",
    .max_words = 2,
    .run = run,
};
