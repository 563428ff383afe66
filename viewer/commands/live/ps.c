#include <string.h>

#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/output/labels.h"
#include "viewer/output/table.h"
#include "viewer/print/processes.h"

struct row {
    const char *agent;
    const Vms__Process *process;
};

struct listing {
    VMS_VEC(struct row) processes;
    struct vms_arena arena;
};

static void listing_deinit(struct listing *listing)
{
    vms_vec_deinit(&listing->processes);
    vms_arena_deinit(&listing->arena);
}

static bool pass_on(void *answers, const Vms__Reply *reply, struct vms_error *err)
{
    (void)err;
    if (reply->kind_case == VMS__REPLY__KIND_PROCESS)
        vms_answer(answers, reply->process);
    return true;
}

static bool ask(const void *request, struct vms_remote *remote, struct vms_answers *answers, struct vms_error *err)
{
    return vms_remote_call(remote, request, &(struct vms_reply_handler){pass_on, answers, NULL}, err);
}

static void collect(void *view, const char *agent, const void *process)
{
    struct listing *listing = view;
    vms_vec_push(&listing->processes, (struct row){agent, vms_message_copy(&listing->arena, process)});
}

/* Adding 1 wraps an unknown footprint round to the smallest. */
static int largest_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    int order = VMS_COMPARE(b->process->footprint + 1, a->process->footprint + 1);
    order = order ? order : strcmp(a->agent, b->agent);
    return order ? order : VMS_COMPARE(a->process->pid, b->process->pid);
}

static void print_table(const struct listing *listing, size_t shown, bool with_host)
{
    static const struct vms_column columns[] = {
        {"HOST", VMS_TEXT, 0},     {"PID", VMS_RIGHT, 0}, {"NAME", VMS_TEXT, 0},
        {"ROLE", VMS_TEXT, 0},     {"USER", VMS_TEXT, 1}, {"FOOTPRINT", VMS_RIGHT, 0},
        {"RECORDED", VMS_LEFT, 0}, {"PATH", VMS_PATH, 2}, {0},
    };
    VMS_SCOPED(vms_table_deinit) struct vms_table table;
    vms_table_init(&table, columns);
    uint64_t bytes_left_out = VMS_UNKNOWN;
    for (size_t i = 0; i < listing->processes.count; i++) {
        const Vms__Process *process = listing->processes.items[i].process;
        if (i >= shown) {
            bytes_left_out = vms_add_known(bytes_left_out, process->footprint);
            continue;
        }
        vms_table_text(&table, VMS_PLAIN, with_host ? listing->processes.items[i].agent : "");
        vms_table_id(&table, process->pid);
        vms_table_text(&table, VMS_CYAN, process->name);
        vms_table_text(&table, VMS_PLAIN, vms_or(process->role, ""));
        vms_table_text(&table, VMS_PLAIN, process->user);
        vms_table_size(&table, process->footprint);
        vms_table_text(&table, process->recorded ? VMS_GREEN : VMS_DIM,
                       !process->has_recorded ? "?"
                       : process->attached    ? "attached"
                       : process->recorded    ? "yes"
                                              : "");
        vms_table_text(&table, VMS_DIM, process->path);
    }
    vms_table_finish(&table);
    vms_print_left_out(listing->processes.count - shown, "process", bytes_left_out, "--limit 0 shows all");
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    Vms__ListProcesses query = VMS__LIST_PROCESSES__INIT;
    query.pattern = args->words.count ? vms_borrow(args->words.items[0]) : NULL;
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_LIST_PROCESSES;
    request.list_processes = &query;

    VMS_SCOPED(listing_deinit) struct listing listing = {0};
    VMS_SCOPED(vms_fleet_deinit) struct vms_fleet fleet = {0};
    uint64_t limit;
    if (!vms_client_row_limit(&client, VMS_NO_LIMIT, &limit, err) ||
        !vms_fleet_init(&fleet, &client.remotes, NULL, err) ||
        !vms_fleet_run(&fleet, &(struct vms_fleet_task){ask, &request, collect, &listing, true}, err))
        return false;
    vms_vec_sort(&listing.processes, largest_first);
    size_t shown = (size_t)VMS_MIN(listing.processes.count, limit);
    VMS_AUTO_FREE char *where = vms_fleet_label(&fleet);
    if (client.json)
        for (size_t i = 0; i < shown; i++)
            vms_json_print(vms_process_json(listing.processes.items[i].process, listing.processes.items[i].agent));
    else if (shown)
        print_table(&listing, shown, fleet.is_many);
    else
        vms_print_line(VMS_PLAIN, "No process on %s matches \"%s\".", where, vms_or(query.pattern, "*"));
    return vms_client_finish_fleet(&client, &fleet, err);
}

const struct vms_command vms_client_ps = {
    .name = "ps",
    .arguments = "[PATTERN]",
    .summary = "List the processes, largest first",
    .details = "PATTERN is part of a name, a glob or a pid; case is ignored. The footprint is\n"
               "the memory that the system charges to a process. A recorded process is one that\n"
               "was started by `vmagent run` or attached to, so its heap blocks have call stacks.",
    .examples = "vmclient ps --limit 10\n"
                "vmclient --agent lab ps 'redis*'",
    .options = (const struct vms_option[]){VMS_LIMIT_OPTION, {0}},
    .max_words = 1,
    .run = run,
};
