#include "common/base/text.h"
#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/output/labels.h"
#include "viewer/output/table.h"
#include "viewer/print/footprint.h"
#include "viewer/print/missing.h"
#include "viewer/print/processes.h"

struct answers {
    VMS_VEC(Vms__ProcessInfo *) list;
    struct vms_arena arena;
};

static void answers_deinit(struct answers *answers)
{
    vms_vec_deinit(&answers->list);
    vms_arena_deinit(&answers->arena);
}

/* A reply without a process continues the one before. */
static bool collect(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    struct answers *answers = context;
    struct vms_arena *arena = &answers->arena;
    if (reply->kind_case != VMS__REPLY__KIND_PROCESS_INFO)
        return true;
    const Vms__ProcessInfo *piece = vms_message_copy(arena, reply->process_info);
    if (piece->process)
        vms_vec_push(&answers->list, vms_message_new(arena, &vms__process_info__descriptor));
    if (!answers->list.count)
        return vms_fail(err, VMS_ERR_PROTOCOL, "check that both sides run the same version of vmsnap",
                        "the agent sent details of no process");
    Vms__ProcessInfo *info = answers->list.items[answers->list.count - 1];
    if (piece->process)
        info->process = piece->process;
    for (size_t i = 0; i < piece->n_threads; i++)
        VMS_APPEND(arena, info, threads, piece->threads[i]);
    for (size_t i = 0; i < piece->n_environment; i++)
        VMS_APPEND(arena, info, environment, piece->environment[i]);
    for (size_t i = 0; i < piece->n_missing; i++)
        VMS_APPEND(arena, info, missing, piece->missing[i]);
    return true;
}

static bool is_withheld(const Vms__ProcessInfo *info, const char *what)
{
    for (size_t i = 0; i < info->n_missing; i++)
        if (vms_text_equal(info->missing[i]->what, what))
            return true;
    return false;
}

static void print_json(const Vms__ProcessInfo *info, const char *agent, bool with_environment)
{
    const Vms__Process *process = info->process;
    json_t *row = vms_process_json(process, agent), *threads = json_array();
    vms_json_peak_footprint(row, process);
    vms_json_texts(row, "aliases", process->aliases, process->n_aliases);
    vms_json_texts(row, "argv", process->argv, process->n_argv);
    for (size_t i = 0; i < info->n_threads; i++) {
        json_t *thread = json_object();
        vms_json_number(thread, "id", info->threads[i]->id);
        vms_json_text(thread, "name", info->threads[i]->name);
        json_array_append_new(threads, thread);
    }
    json_object_set_new(row, "threads", threads);
    vms_json_texts(row, "environment", info->environment, info->n_environment);
    if (!process->n_argv)
        vms_json_text(row, "argv", NULL);
    if (!info->n_threads)
        vms_json_text(row, "threads", NULL);
    if (!with_environment || (!info->n_environment && is_withheld(info, "environment")))
        vms_json_text(row, "environment", NULL);
    vms_json_missing(row, info->missing, info->n_missing);
    vms_json_print(row);
}

static void print_threads(const Vms__ProcessInfo *info)
{
    static const struct vms_column columns[] = {{"THREAD", VMS_RIGHT, 0}, {"NAME", VMS_TEXT, 0}, {0}};
    VMS_SCOPED(vms_table_deinit) struct vms_table table;
    vms_table_init(&table, columns);
    putchar('\n');
    for (size_t i = 0; i < info->n_threads; i++) {
        vms_table_id(&table, info->threads[i]->id);
        vms_table_text(&table, VMS_PLAIN, vms_or(info->threads[i]->name, ""));
    }
    vms_table_finish(&table);
}

static void print_environment(const Vms__ProcessInfo *info)
{
    putchar('\n');
    vms_print_line(VMS_BOLD, "ENVIRONMENT%s", info->n_environment ? "" : " (empty)");
    for (size_t i = 0; i < info->n_environment; i++) {
        vms_print_escaped(stdout, info->environment[i]);
        putchar('\n');
    }
}

static void print_text(const Vms__ProcessInfo *info, const char *agent, bool with_environment)
{
    const Vms__Process *process = info->process;
    VMS_AUTO_FREE char *command = vms_process_command(process);
    vms_print_line(VMS_BOLD, "%s (pid %s) on %s", vms_or(process->name, "?"), vms_id_label(process->pid).text, agent);
    for (size_t i = 0; i < process->n_aliases; i++)
        vms_print_field(VMS_DIM, i ? "" : "Also called", "%s", process->aliases[i]);
    if (process->role)
        vms_print_field(VMS_DIM, "Role", "%s", process->role);
    vms_print_field(VMS_DIM, "Path", "%s", vms_or(process->path, "?"));
    vms_print_field(VMS_DIM, "Command", "%s", vms_or(command, "?"));
    vms_print_field(VMS_DIM, "User", "%s", vms_or(process->user, "?"));
    vms_print_field(VMS_DIM, "Parent", "%s", vms_id_label(process->parent_pid).text);
    vms_print_field(VMS_DIM, "Started", "%s", vms_local_time_label(process->start_time_ns, true).text);
    vms_print_field(VMS_DIM, "Footprint", "%s%s%s", vms_size_label(process->footprint).text,
                    process->peak_footprint == VMS_UNKNOWN ? "" : ", ", vms_peak_label(process).text);
    vms_print_field(VMS_DIM, "Recorded", "%s",
                    !process->has_recorded ? "?"
                    : process->attached    ? "yes, attached"
                    : process->recorded    ? "yes"
                                           : "no");
    if (info->n_threads)
        print_threads(info);
    if (with_environment && (info->n_environment || !is_withheld(info, "environment")))
        print_environment(info);
    if (info->n_missing)
        putchar('\n');
    vms_print_missing(info->missing, info->n_missing);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    Vms__ProcessSelector selector;
    Vms__GetProcessInfo query = VMS__GET_PROCESS_INFO__INIT;
    query.selector = &selector;
    VMS_SET(&query, with_environment, vms_args_has(args, "env"));
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_PROCESS_INFO;
    request.process_info = &query;

    VMS_SCOPED(answers_deinit) struct answers answers = {0};
    struct vms_remote *remote;
    if (!vms_client_selector(&client, &selector, err) || !vms_remotes_connect(&client.remotes, NULL, &remote, err) ||
        !vms_remote_call(remote, &request, &(struct vms_reply_handler){collect, &answers, NULL}, err))
        return false;
    VMS_EACH(info, &answers.list) {
        if (!client.json && info != answers.list.items)
            putchar('\n');
        (client.json ? print_json : print_text)(*info, remote->name, query.with_environment);
    }
    return true;
}

static const struct vms_option options[] = {
    VMS_BY_NAME_OPTION,
    VMS_BY_PID_OPTION,
    VMS_ALL_OPTION,
    VMS_TREE_OPTION,
    {"env", NULL, "show its environment too; needs the contents permission", 0},
    {0},
};

const struct vms_command vms_client_info = {
    .name = "info",
    .arguments = "PROCESS [--env]",
    .summary = "Describe a process: path, arguments, user, threads",
    .examples = "vmclient info redis-server\n"
                "vmclient info 4242 --env",
    .options = options,
    .max_words = 1,
    .run = run,
};
