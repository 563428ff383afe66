#include "viewer/commands/client.h"

#include <string.h>

#include "common/base/text.h"
#include "common/cli/program.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"

struct vms_client vms_client_start(const struct vms_args *args)
{
    struct vms_client client = {.args = args, .json = vms_args_has(args, "json")};
    vms_remotes_init(&client.remotes, vms_args_value(args, "agent"));
    client.remotes.timeout = vms_args_value(args, "timeout");
    VMS_EACH(option, &args->options) {
        if (!strcmp(option->name, "alloc-fn"))
            vms_vec_push(&client.wrappers.added, option->value);
    }
    vms_symbol_files_give(args);
    return client;
}

void vms_client_deinit(struct vms_client *client)
{
    vms_symbol_files_release();
    vms_remotes_deinit(&client->remotes);
    vms_wrappers_deinit(&client->wrappers);
}

bool vms_client_bound(const struct vms_client *client, const char *option, uint64_t *value, struct vms_error *err)
{
    if (!vms_args_number(client->args, option, value, err))
        return false;
    if (!*value && vms_args_has(client->args, option))
        *value = VMS_NO_LIMIT;
    return true;
}

bool vms_client_row_limit(const struct vms_client *client, uint64_t table_rows, uint64_t *limit, struct vms_error *err)
{
    *limit = client->json ? VMS_NO_LIMIT : table_rows;
    return vms_client_bound(client, "limit", limit, err);
}

static size_t count_selectors(const struct vms_args *args)
{
    return args->words.count + vms_args_has(args, "by-name") + vms_args_has(args, "by-pid");
}

bool vms_client_names_process(const struct vms_client *client)
{
    return count_selectors(client->args) != 0;
}

bool vms_client_selector(const struct vms_client *client, Vms__ProcessSelector *selector, struct vms_error *err)
{
    const struct vms_args *args = client->args;
    const char *word = args->words.count ? args->words.items[0] : NULL;
    vms__process_selector__init(selector);
    if (count_selectors(args) != 1 || (word && !*word))
        return vms_fail(err, VMS_ERR_USAGE, "give a name or a pid, or one of --by-name NAME and --by-pid PID",
                        count_selectors(args) > 1 ? "the process is given more than once" : "no process is given");
    VMS_SET(selector, all, vms_args_has(args, "all"));
    VMS_SET(selector, tree, vms_args_has(args, "tree"));
    selector->kind_case = VMS__PROCESS_SELECTOR__KIND_BY_PID;
    if (vms_args_has(args, "by-pid"))
        return vms_args_number(args, "by-pid", &selector->by_pid, err);
    if (word && vms_parse_u64(word, &selector->by_pid))
        return true;
    selector->kind_case = VMS__PROCESS_SELECTOR__KIND_BY_NAME;
    selector->by_name = vms_borrow(word ? word : vms_args_value(args, "by-name"));
    return true;
}

bool vms_client_open_snap(struct vms_client *client, struct vms_series *series, struct vms_error *err)
{
    series->only_process = vms_args_value(client->args, "process");
    return vms_series_open(series, &client->remotes, client->args->words.items[0], err);
}

void vms_client_report_failures(const struct vms_client *client, const struct vms_fleet *fleet)
{
    fflush(stdout);
    VMS_EACH(failure, &fleet->failures) {
        if (client->json)
            vms_json_report_error(failure);
        else
            vms_print_error("vmclient", failure);
    }
}

bool vms_client_finish_fleet(const struct vms_client *client, const struct vms_fleet *fleet, struct vms_error *err)
{
    vms_client_report_failures(client, fleet);
    *err = (struct vms_error){.code = VMS_ERR_FAILED};
    return !fleet->failures.count;
}

char *vms_fleet_label(const struct vms_fleet *fleet)
{
    if (!fleet->is_many)
        return vms_strdup(fleet->names.items[0]);
    if (!fleet->failures.count)
        return vms_strdup(vms_quantity_label(fleet->names.count, "agent").text);
    return vms_format("%zu of %zu agents", fleet->names.count - fleet->failures.count, fleet->names.count);
}
