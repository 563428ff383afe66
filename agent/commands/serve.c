/* The three ways in which vmagent serves: as the daemon, inside one vmclient command, and as a worker of either. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/broker/jobs.h"
#include "agent/commands/commands.h"
#include "agent/daemon/server/daemon.h"
#include "agent/daemon/server/dispatch.h"
#include "agent/daemon/server/session.h"
#include "agent/daemon/watch/registry.h"
#include "agent/worker/tasks.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/user.h"

char *vms_state_folder(const struct vms_args *args)
{
    const char *chosen = vms_args_value(args, "state");
    return chosen ? vms_strdup(chosen) : vms_default_state_folder();
}

/* A closed peer or a file size limit must be an error, not our end. */
static void set_signals_for_serving(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
}

bool vms_read_settings(const void *command_line, struct vms_settings *settings, struct vms_error *err)
{
    const struct vms_args *args = command_line;
    VMS_AUTO_FREE char *state_folder = vms_state_folder(args);
    VMS_AUTO_FREE char *usual = vms_settings_path(state_folder);
    const char *chosen = vms_args_value(args, "config"), *listen = vms_args_value(args, "listen");
    return vms_settings_load(settings, chosen ? chosen : usual, chosen, err) &&
           (!listen || vms_listen_address_parse(listen, &settings->listen, err)) &&
           vms_args_size(args, "quota", &settings->quota, err);
}

/* A Mac starts us with 256, which clients, watches and programs together can exceed. */
static void make_room_for_descriptors(void)
{
    enum { ENOUGH = 8192 };
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < ENOUGH) {
        limit.rlim_cur = VMS_MIN(limit.rlim_max, (rlim_t)ENOUGH);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static bool run_serve(const struct vms_args *args, struct vms_error *err)
{
    VMS_AUTO_FREE char *state_folder = vms_state_folder(args);
    set_signals_for_serving();
    make_room_for_descriptors();
    return vms_daemon_run(state_folder, vms_read_settings, args, err);
}

const struct vms_command vms_command_serve = {
    .name = "serve",
    .arguments = "[--listen HOST:PORT] [--quota SIZE] [--config FILE]",
    .summary = "Serve allowed clients, in the foreground (the default command)",
    .details = "The daemon admits nobody until `vmagent allow` names a client's key. Run it as\n"
               "root to see every user's processes. SIGHUP reloads the configuration, and\n"
               "SIGTERM lets requests in progress finish.",
    .examples = "vmagent\nvmagent --listen 127.0.0.1:7464 --quota 2G",
    .options =
        (const struct vms_option[]){
            {"listen", "HOST:PORT", "where to listen (default: every interface, port 7464); port 0 picks one", 0},
            {"quota", "SIZE", "the most disk space that stored snapshots may take (default 10G)", 0},
            VMS_CONFIG_OPTION,
            {0},
        },
    .run = run_serve,
};

static bool check_input_is_socket(struct vms_error *err)
{
    struct stat status;
    return (fstat(STDIN_FILENO, &status) == 0 && S_ISSOCK(status.st_mode)) ||
           vms_fail(err, VMS_ERR_USAGE, "`vmagent --help` lists the commands for people",
                    "only vmsnap itself starts this command");
}

static void name_local_user(struct vms_allowed_client *client)
{
    struct vms_user user = vms_user_of(geteuid());
    struct vms_error unusable = {0};
    if (user.is_listed && vms_check_name("user", user.name, &unusable))
        snprintf(client->name, sizeof client->name, "%.*s", (int)sizeof client->name - 1, user.name);
    else
        snprintf(client->name, sizeof client->name, "uid-%" PRIu64, (uint64_t)geteuid());
}

static bool run_embedded(const struct vms_args *args, struct vms_error *err)
{
    if (!check_input_is_socket(err))
        return false;
    set_signals_for_serving();
    signal(SIGINT, SIG_IGN); /* ^C ends the client, and we tidy up when its socket closes */
    VMS_AUTO_FREE char *state_folder = vms_state_folder(args);
    VMS_SCOPED(vms_connection_release) struct vms_connection *connection = vms_connection_over_socket(STDIN_FILENO);
    VMS_SCOPED(vms_registry_release) struct vms_registry *watches = vms_registry_create();
    struct vms_session session = {
        .connection = connection, .watches = watches, .state_folder = state_folder, .client.role = VMS_ROLE_LOCAL};
    name_local_user(&session.client);
    vms_session_serve(&session);
    return true;
}

const struct vms_command vms_command_embedded = {.name = "embedded", .run = run_embedded};

static bool run_worker(const struct vms_args *args, struct vms_error *err)
{
    (void)args;
    if (!check_input_is_socket(err))
        return false;
    set_signals_for_serving();
    vms_serve_jobs(STDIN_FILENO, vms_worker_run_task);
    /* Without exit handlers: a sanitizer's cannot inspect a process that has changed its user. */
    _exit(EXIT_SUCCESS);
}

const struct vms_command vms_command_worker = {.name = "worker", .run = run_worker};
