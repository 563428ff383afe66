#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/output/labels.h"
#include "viewer/output/processes.h"
#include "viewer/output/table.h"

struct listing {
    VMS_VEC(const Vms__Process *) processes;
    struct vms_arena arena;
};

static void listing_deinit(struct listing *listing)
{
    vms_vec_deinit(&listing->processes);
    vms_arena_deinit(&listing->arena);
}

static bool collect(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    (void)err;
    struct listing *listing = context;
    if (reply->kind_case == VMS__REPLY__KIND_PROCESS)
        vms_vec_push(&listing->processes, vms_message_copy(&listing->arena, reply->process));
    return true;
}

/* Adding 1 wraps an unknown footprint round to the smallest. */
static int largest_first(const void *left, const void *right)
{
    const Vms__Process *a = *(const Vms__Process *const *)left, *b = *(const Vms__Process *const *)right;
    int order = VMS_COMPARE(b->footprint + 1, a->footprint + 1);
    return order ? order : VMS_COMPARE(a->pid, b->pid);
}

static void print_table(const struct listing *listing, size_t shown)
{
    static const struct vms_column columns[] = {
        {"PID", VMS_RIGHT, 0},
        {"NAME", VMS_TEXT, 0},
        {"USER", VMS_TEXT, 1},
        {"FOOTPRINT", VMS_RIGHT, 0},
        {"RECORDED", VMS_LEFT, 0},
        {"COMMAND", VMS_TEXT, 2},
        {0},
    };
    VMS_SCOPED(vms_table_deinit) struct vms_table table;
    vms_table_init(&table, columns);
    uint64_t bytes_left_out = VMS_UNKNOWN;
    for (size_t i = 0; i < listing->processes.count; i++) {
        const Vms__Process *process = listing->processes.items[i];
        if (i >= shown) {
            bytes_left_out = vms_add_known(bytes_left_out, process->footprint);
            continue;
        }
        VMS_AUTO_FREE char *command = vms_process_command(process);
        vms_table_id(&table, process->pid);
        vms_table_text(&table, VMS_CYAN, process->name);
        vms_table_text(&table, VMS_PLAIN, process->user);
        vms_table_size(&table, process->footprint);
        vms_table_text(&table, VMS_GREEN, process->recorded ? "yes" : "");
        vms_table_text(&table, VMS_DIM, command);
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
    struct vms_remote *remote;
    uint64_t limit;
    if (!vms_client_row_limit(&client, VMS_NO_LIMIT, &limit, err) ||
        !vms_remotes_connect(&client.remotes, NULL, &remote, err) ||
        !vms_remote_call(remote, &request, &(struct vms_reply_handler){collect, &listing, NULL}, err))
        return false;
    vms_vec_sort(&listing.processes, largest_first);
    size_t shown = (size_t)VMS_MIN(listing.processes.count, limit);
    if (client.json)
        for (size_t i = 0; i < shown; i++)
            vms_json_print(vms_process_json(listing.processes.items[i], remote->name));
    else if (shown)
        print_table(&listing, shown);
    else
        vms_print_line(VMS_PLAIN, "No process on %s matches \"%s\".", remote->name, vms_or(query.pattern, "*"));
    return true;
}

const struct vms_command vms_client_ps = {
    .name = "ps",
    .arguments = "[PATTERN]",
    .summary = "List the processes, largest first",
    .details = "PATTERN is part of a name, a glob or a pid; case is ignored.\n"
               "A recorded process was started by `vmagent run`, so its blocks have stacks.",
    .examples = "vmclient ps --limit 10\n"
                "vmclient --agent lab ps 'redis*'",
    .options = (const struct vms_option[]){VMS_LIMIT_OPTION, {0}},
    .max_words = 1,
    .run = run,
};
