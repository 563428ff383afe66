#include "viewer/remote/watches.h"

#include "common/base/text.h"
#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/output/table.h"

static const struct vms_column columns[] = {
    {"HOST", VMS_TEXT, 0},   {"NAME", VMS_TEXT, 0},    {"PROCESS", VMS_TEXT, 0},
    {"EVERY", VMS_RIGHT, 0}, {"POINTS", VMS_RIGHT, 0}, {"STARTED", VMS_LEFT, 2},
    {"OWNER", VMS_TEXT, 1},  {"STATE", VMS_TEXT, 0},   {0},
};

struct listing {
    bool json, with_host;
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

static void print_json(const char *agent, const Vms__Watch *watch)
{
    const Vms__StartWatch *settings = watch->settings;
    const Vms__ProcessSelector *selector = settings->selector;
    json_t *row = json_object();
    vms_json_text(row, "name", settings->name);
    vms_json_text(row, "owner", watch->owner);
    vms_json_text(row, "agent", agent);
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
    vms_json_flag(row, "light", settings->light);
    vms_json_flag(row, "pages", settings->pages);
    vms_json_flag(row, "detached", settings->detach);
    vms_json_flag(row, "paused", watch->paused);
    vms_json_text(row, "last_error", watch->last_error ? watch->last_error->message : NULL);
    vms_json_print(row);
}

static void add_row(void *view, const char *agent, const void *message)
{
    struct listing *listing = view;
    const Vms__Watch *watch = message;
    listing->count++;
    if (listing->json) {
        print_json(agent, watch);
        return;
    }
    const Vms__StartWatch *settings = watch->settings;
    const Vms__ProcessSelector *selector = settings->selector;
    struct vms_table *table = &listing->table;
    vms_table_text(table, VMS_PLAIN, listing->with_host ? agent : "");
    vms_table_text(table, VMS_BOLD, settings->name);
    vms_table_text(table, VMS_CYAN,
                   selector->kind_case == VMS__PROCESS_SELECTOR__KIND_BY_NAME ? selector->by_name
                                                                              : vms_id_label(selector->by_pid).text);
    vms_table_text(table, VMS_PLAIN, vms_duration_label(VMS_MAX(settings->every_ns, watch->slowed_to_ns)).text);
    vms_table_count(table, watch->points);
    vms_table_time(table, unless_zero(watch->start_time_ns));
    vms_table_text(table, VMS_PLAIN, watch->owner);
    if (watch->last_error)
        vms_table_text_aside(table, VMS_RED, watch->paused ? "paused" : "failing", watch->last_error->message);
    else
        vms_table_text(table, VMS_GREEN, settings->detach ? "detached" : "attached");
}

static bool pass_on(void *answers, const Vms__Watch *watch, struct vms_error *err)
{
    (void)err;
    vms_answer(answers, watch);
    return true;
}

static bool ask_for_list(const void *question, struct vms_remote *remote, struct vms_answers *answers,
                         struct vms_error *err)
{
    (void)question;
    return vms_remote_list_watches(remote, (struct vms_watch_listener){.status = pass_on, .context = answers}, err);
}

static bool list(const struct vms_client *client, struct vms_fleet *fleet, struct vms_error *err)
{
    VMS_SCOPED(listing_deinit) struct listing listing = {.json = client->json, .with_host = fleet->is_many};
    vms_table_init(&listing.table, columns);
    if (!vms_fleet_run(fleet, &(struct vms_fleet_task){ask_for_list, NULL, add_row, &listing, client->json}, err))
        return false;
    vms_table_finish(&listing.table);
    VMS_AUTO_FREE char *where = vms_fleet_label(fleet);
    if (!listing.count && !client->json)
        vms_print_line(VMS_PLAIN, "No watch runs on %s; `vmclient watch PROCESS --name NAME --detach` starts one.",
                       where);
    return true;
}

static bool ask_to_stop(const void *question, struct vms_remote *remote, struct vms_answers *answers,
                        struct vms_error *err)
{
    const Vms__StopWatch *stop = question;
    if (!vms_remote_stop_watch(remote, stop->name, err))
        return false;
    vms_answer(answers, stop);
    return true;
}

static void report_stop(void *client, const char *agent, const void *message)
{
    const Vms__StopWatch *stop = message;
    if (!((const struct vms_client *)client)->json) {
        vms_print_line(VMS_PLAIN, "Stopped %s on %s; its snapshots are kept.", stop->name, agent);
        return;
    }
    json_t *row = json_object();
    vms_json_text(row, "name", stop->name);
    vms_json_text(row, "agent", agent);
    vms_json_flag(row, "stopped", true);
    vms_json_print(row);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    Vms__StopWatch stop = VMS__STOP_WATCH__INIT;
    if (args->words.count == 2 && vms_text_equal(args->words.items[0], "stop"))
        stop.name = vms_borrow(args->words.items[1]);
    else if (args->words.count)
        return vms_fail(err, VMS_ERR_USAGE, "", "watches takes nothing, or \"stop\" and a name");
    VMS_SCOPED(vms_fleet_deinit) struct vms_fleet fleet = {0};
    struct vms_fleet_task stopping = {ask_to_stop, &stop, report_stop, &client, true};
    return vms_fleet_init(&fleet, &client.remotes, NULL, err) &&
           (stop.name ? vms_fleet_run(&fleet, &stopping, err) : list(&client, &fleet, err)) &&
           vms_client_finish_fleet(&client, &fleet, err);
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
