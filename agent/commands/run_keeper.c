/* The keeper as a command, and what it does about the snapshots that its programs start. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/broker/inspection.h"
#include "agent/commands/run.h"
#include "agent/daemon/config/settings.h"
#include "agent/daemon/jobs/program_snapshot.h"
#include "agent/daemon/server/local_socket.h"
#include "agent/daemon/store/store.h"
#include "agent/recorder/keeper/host.h"
#include "agent/recorder/keeper/keeper.h"
#include "agent/worker/tasks.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/os.h"
#include "common/base/text.h"

#define LOG_FILE "programs.log"

enum { CALLER = 3, WORKER, LONGEST_LOG = 1 << 20 };

struct keeper_state {
    struct vms_keeper_plan plan;
    struct vms_run_stores stores;
    const char *name_at_exit;
    struct vms_rate_limit rate_limit;
};

/* Returns a connection, or -1. `where` tells a program how to make another. */
static int call_daemon(const struct vms_run_stores *stores, struct vms_recorder_message *where)
{
    const struct {
        const char *folder;
        uid_t user;
    } daemons[] = {{stores->state_folder, geteuid()}, {stores->state_folder, 0}, {vms_os_system_state_folder, 0}};
    int connection = -1;
    for (size_t i = 0; connection < 0 && i < VMS_COUNT(daemons) - !stores->try_system_daemon; i++) {
        *where = (struct vms_recorder_message){VMS_VERB_ELSEWHERE, vms_local_socket_name(daemons[i].folder),
                                               .user = daemons[i].user};
        connection = vms_recorder_socket_connect_to(where->value, where->user);
    }
    return connection;
}

bool vms_run_check_stores(const struct vms_run_stores *stores, struct vms_error *err)
{
    VMS_AUTO_CLOSE int daemon = call_daemon(stores, &(struct vms_recorder_message){0});
    VMS_SCOPED(vms_store_release) struct vms_store *store = NULL;
    return daemon >= 0 || vms_store_open(stores->state_folder, &store, err);
}

/* The keeper has no stderr: it would hold the program's pipes open. */
static void log_failure(const struct keeper_state *state, const struct vms_program_request *request, const char *reason,
                        const char *hint)
{
    VMS_AUTO_FREE char *path = vms_format("%s/" LOG_FILE, state->stores.state_folder);
    struct stat status;
    struct vms_error ignored = {0};
    int fresh = stat(path, &status) == 0 && status.st_size > LONGEST_LOG ? O_TRUNC : 0;
    vms_make_folders(state->stores.state_folder, &ignored);
    VMS_AUTO_CLOSE int log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | fresh, 0600);
    if (log >= 0 && dup2(log, STDERR_FILENO) >= 0)
        vms_log("snapshot %s of process %d: %s; %s", request->name, request->pid, reason, hint);
}

static bool store_locally(const struct keeper_state *state, const struct vms_program_request *request)
{
    struct vms_error err = {0};
    uint64_t id;
    bool stored = vms_program_snapshot_store(state->stores.state_folder, request, NULL, NULL, &id, &err);
    if (!stored)
        log_failure(state, request, err.message, err.hint);
    return stored;
}

static pid_t on_request(struct vms_keeper_plan *plan, const struct vms_keeper_caller *caller)
{
    struct keeper_state *state = (struct keeper_state *)plan;
    struct vms_recorder_message where;
    VMS_AUTO_CLOSE int daemon = call_daemon(&state->stores, &where);
    if (daemon >= 0) {
        vms_recorder_socket_send(caller->connection, where, -1);
        return 0;
    }
    enum vmsnap_result refusal = vms_program_request_check(caller->name, &state->rate_limit, vms_monotonic_ns());
    pid_t child = refusal ? -1 : fork();
    if (child < 0)
        vms_program_request_answer(caller->connection, refusal ? refusal : VMSNAP_FAILED, NULL);
    if (child)
        return VMS_MAX(child, 0);

    struct vms_program_request request = {.pid = caller->pid, .user = caller->user};
    snprintf(request.name, sizeof request.name, "%s", caller->name);
    dup2(caller->connection, CALLER);
    fcntl(CALLER, F_SETFD, FD_CLOEXEC);
    vms_recorder_close_from(CALLER + 1);
    vms_program_request_answer(CALLER, store_locally(state, &request) ? VMSNAP_STORED : VMSNAP_FAILED, NULL);
    _exit(EXIT_SUCCESS);
}

static pid_t on_inspection(pid_t pid, int caller, int socket)
{
    pid_t child = fork();
    if (child)
        return VMS_MAX(child, 0);
    dup2(caller, CALLER); /* in place of the listener, so `socket` is not overwritten */
    dup2(socket, WORKER);
    vms_recorder_close_from(WORKER + 1);
    vms_inspection_serve(pid, CALLER, WORKER, vms_worker_run_task);
    _exit(EXIT_SUCCESS);
}

/* False if the folder's own store should be tried. */
static bool leave_to_daemon(const struct keeper_state *state, const struct vms_program_request *request)
{
    struct vms_recorder_message where, reply;
    VMS_AUTO_CLOSE int daemon = call_daemon(&state->stores, &where);
    if (daemon < 0)
        return false;
    struct vms_recorder_message message = {VMS_VERB_LAST_HEAP, request->keeper, .pid = (uint32_t)request->pid};
    vms_recorder_message_set_text(&message, request->name);
    bool answered = vms_recorder_socket_ask(
        daemon, message, (int)(vms_limits_in_force().capture_timeout_ns / VMS_MILLISECOND), &reply, NULL);
    if (answered && reply.value == VMSNAP_STORED)
        return true;
    const char *reason = !answered ? "no answer" : reply.value == VMSNAP_TOO_OFTEN ? "asked too often" : reply.text;
    VMS_AUTO_FREE char *message_text = vms_format("the daemon did not store it (%s)", reason);
    /* What a daemon's rules forbid must not get into its store by another way. */
    bool is_forbidden = answered && vms_text_equal(reply.text, vms_code_name(VMS_ERR_DENIED)) &&
                        where.value == vms_local_socket_name(state->stores.state_folder);
    log_failure(state, request, message_text,
                is_forbidden ? "change its vmagent.conf, or use `vmagent run -o FILE`" : "trying this folder's store");
    return is_forbidden;
}

static pid_t on_end(struct vms_keeper_plan *plan)
{
    const struct keeper_state *state = (struct keeper_state *)plan;
    pid_t child = state->name_at_exit ? fork() : -1;
    if (child)
        return VMS_MAX(child, 0);

    struct vms_program_request request = {.pid = plan->program, .user = geteuid(), .keeper = plan->endpoint.name};
    snprintf(request.name, sizeof request.name, "%s", state->name_at_exit);
    vms_recorder_close_from(CALLER);
    _exit(leave_to_daemon(state, &request) || store_locally(state, &request) ? EXIT_SUCCESS : EXIT_FAILURE);
}

static bool run_keeper(const struct vms_args *args, struct vms_error *err)
{
    struct keeper_state state = {
        .plan = {.on_request = on_request,
                 .on_inspection = on_inspection,
                 .on_end = on_end,
                 .judge = vms_recorder_judge},
        .stores = {vms_args_value(args, "state"), vms_args_has(args, "try-system-daemon")},
        .name_at_exit = vms_args_value(args, "snapshot-at-exit"),
    };
    uint64_t program;
    if (!vms_keeper_endpoint_from_environment(&state.plan.endpoint) || !state.stores.state_folder ||
        !vms_parse_u64(args->words.items[0], &program))
        return vms_fail(err, VMS_ERR_USAGE, "`vmagent --help` lists the commands for people",
                        "only `vmagent run` itself starts a keeper");
    state.plan.program = (pid_t)program;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    vms_keeper_serve(&state.plan);
    return true;
}

const struct vms_command vms_command_keeper = {
    .name = "keeper",
    .options =
        (const struct vms_option[]){
            {"snapshot-at-exit", "NAME", "", 0},
            {"try-system-daemon", NULL, "", 0},
            {0},
        },
    .min_words = 1,
    .max_words = 1,
    .run = run_keeper,
};

bool vms_run_start_keeper(struct vms_run *run, pid_t program, struct vms_error *err)
{
    VMS_AUTO_FREE char *state = vms_format("--state=%s", run->stores.state_folder);
    VMS_AUTO_FREE char *at_exit = run->name_at_exit ? vms_format("--snapshot-at-exit=%s", run->name_at_exit) : NULL;
    const char *arguments[5] = {"keeper", state}, **more = arguments + 2;
    if (run->stores.try_system_daemon)
        *more++ = "--try-system-daemon";
    *more = at_exit;
    return run->launch->obstacle || vms_keeper_start(&run->endpoint, program, arguments, err);
}
