#include "viewer/commands/agents/agent_list.h"

#include <string.h>

#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/output/table.h"

struct condition {
    const Vms__Hello *hello;
    const Vms__Status *status;
    const struct vms_error *failure;
};

struct agent_list {
    const struct vms_known_agents *known;
    struct condition *conditions; /* in the order of the known agents, then the local one's */
    struct vms_arena arena;
};

static void agent_list_deinit(struct agent_list *list)
{
    free(list->conditions);
    vms_arena_deinit(&list->arena);
}

static bool is_default(const struct vms_known_agent *agent, const char *default_name)
{
    return !strcmp(agent ? agent->name : VMS_LOCAL_AGENT, vms_or(default_name, VMS_LOCAL_AGENT));
}

json_t *vms_known_agent_json(const struct vms_known_agent *agent, const char *default_name)
{
    VMS_AUTO_FREE char *address = agent ? vms_address_format(&agent->address) : NULL;
    json_t *row = json_object();
    vms_json_text(row, "name", agent ? agent->name : VMS_LOCAL_AGENT);
    vms_json_text(row, "address", address);
    vms_json_text(row, "via", agent ? agent->via : NULL);
    vms_json_text(row, "fingerprint", agent ? agent->fingerprint.text : NULL);
    vms_json_flag(row, "default", is_default(agent, default_name));
    return row;
}

static bool answer_status(void *answers, const Vms__Reply *reply, struct vms_error *err)
{
    (void)err;
    if (reply->kind_case == VMS__REPLY__KIND_STATUS)
        vms_answer(answers, reply->status);
    return true;
}

static bool ask(const void *question, struct vms_remote *remote, struct vms_answers *answers, struct vms_error *err)
{
    (void)question;
    Vms__GetStatus status = VMS__GET_STATUS__INIT;
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_STATUS;
    request.status = &status;
    vms_answer(answers, remote->hello);
    return vms_remote_call(remote, &request, &(struct vms_reply_handler){answer_status, answers, NULL}, err);
}

static struct condition *condition_of(const struct agent_list *list, const char *name)
{
    const struct vms_known_agent *agent = vms_known_agents_find(list->known, name, NULL);
    return &list->conditions[agent ? (size_t)(agent - list->known->list.items) : list->known->list.count];
}

static void note(void *view, const char *agent, const void *message)
{
    struct agent_list *list = view;
    if (((const ProtobufCMessage *)message)->descriptor == &vms__hello__descriptor)
        condition_of(list, agent)->hello = vms_message_copy(&list->arena, message);
    else
        condition_of(list, agent)->status = vms_message_copy(&list->arena, message);
}

static const char *state_of(const struct condition *condition)
{
    if (!condition->failure)
        return condition->hello ? "up" : NULL;
    switch (condition->failure->code) {
    case VMS_ERR_UNREACHABLE:
    case VMS_ERR_TIMED_OUT:
        return "unreachable";
    case VMS_ERR_DENIED:
        return "refused";
    case VMS_ERR_KEY_MISMATCH:
        return "KEY CHANGED";
    default:
        return "failing";
    }
}

static void print_json(const struct vms_known_agent *agent, const char *default_name, const struct condition *condition)
{
    const Vms__Hello *hello = condition->hello;
    const Vms__Status *status = condition->status;
    json_t *row = vms_known_agent_json(agent, default_name);
    json_object_set_new(row, "reachable", hello || condition->failure ? json_boolean(hello) : json_null());
    vms_json_text(row, "version", hello ? hello->software_version : NULL);
    vms_json_text(row, "os", hello ? hello->os : NULL);
    vms_json_text(row, "host", hello ? hello->host : NULL);
    json_t *store = vms_json_child(row, "store");
    vms_json_number(store, "snapshots", status ? status->stored_snapshots : VMS_UNKNOWN);
    vms_json_number(store, "bytes", status ? status->store_bytes : VMS_UNKNOWN);
    vms_json_number(store, "quota", status ? status->quota : VMS_UNKNOWN);
    json_object_set_new(row, "error", condition->failure ? vms_json_error(condition->failure) : json_null());
    vms_json_print(row);
}

static void add_row(struct vms_table *table, const struct vms_known_agent *agent, const char *default_name,
                    const struct condition *condition)
{
    const Vms__Hello *hello = condition->hello;
    const Vms__Status *status = condition->status;
    VMS_AUTO_FREE char *address = agent ? vms_address_format(&agent->address) : NULL;
    VMS_AUTO_FREE char *via = agent && agent->via ? vms_format("via %s", agent->via) : NULL;
    VMS_AUTO_FREE char *use =
        status ? vms_format("%s of %s", vms_size_label(status->store_bytes).text, vms_size_label(status->quota).text)
               : NULL;
    vms_table_text_aside(table, VMS_CYAN, agent ? agent->name : VMS_LOCAL_AGENT,
                         is_default(agent, default_name) ? "default" : NULL);
    vms_table_text_aside(table, agent ? VMS_PLAIN : VMS_DIM, agent ? address : "this machine", via);
    vms_table_text(table, condition->failure ? VMS_RED : VMS_GREEN, vms_or(state_of(condition), ""));
    vms_table_text(table, VMS_PLAIN, hello ? hello->software_version : "");
    vms_table_text(table, VMS_PLAIN, hello ? hello->os : "");
    vms_table_text(table, VMS_PLAIN, vms_or(use, ""));
    vms_table_text(table, VMS_DIM, agent && !state_of(condition) ? agent->fingerprint.text : "");
}

bool vms_print_agent_list(struct vms_client *client, bool ask_them, struct vms_error *err)
{
    static const struct vms_column columns[] = {
        {"NAME", VMS_TEXT, 0}, {"ADDRESS", VMS_TEXT, 0}, {"STATE", VMS_LEFT, 0},       {"VERSION", VMS_TEXT, 0},
        {"OS", VMS_TEXT, 0},   {"STORE", VMS_RIGHT, 0},  {"FINGERPRINT", VMS_TEXT, 0}, {0}};
    if (!vms_remotes_prepare(&client->remotes, err))
        return false;
    const struct vms_known_agents *known = &client->remotes.known;
    VMS_SCOPED(agent_list_deinit)
    struct agent_list list = {known, vms_alloc(known->list.count + 1, sizeof *list.conditions), {0}};
    VMS_SCOPED(vms_fleet_deinit) struct vms_fleet fleet = {0};
    /* Always a list, so that a failure is a row. */
    if (ask_them && (!vms_fleet_init(&fleet, &client->remotes, known->list.count ? "all,local" : "local,", err) ||
                     !vms_fleet_run(&fleet, &(struct vms_fleet_task){ask, NULL, note, &list, true}, err)))
        return false;
    VMS_EACH(failure, &fleet.failures) {
        condition_of(&list, failure->agent)->failure = failure;
    }

    VMS_SCOPED(vms_table_deinit) struct vms_table table;
    vms_table_init(&table, columns);
    for (size_t i = 0; i <= known->list.count; i++) {
        const struct vms_known_agent *agent = i < known->list.count ? &known->list.items[i] : NULL;
        if (client->json)
            print_json(agent, known->default_name, &list.conditions[i]);
        else
            add_row(&table, agent, known->default_name, &list.conditions[i]);
    }
    vms_table_finish(&table);
    if (!client->json)
        vms_client_report_failures(client, &fleet);
    return true;
}
