#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/monitor/pages.h"
#include "viewer/monitor/password.h"
#include "viewer/output/json.h"
#include "viewer/output/terminal.h"

enum { USUAL_PORT = 7465 };
/* Well within the 10 s for which Prometheus usually waits. */
#define USUAL_TIMEOUT "3s"

static bool parse_address(const char *text, struct vms_address *address, struct vms_error *err)
{
    if (!vms_listen_address_parse(text ? text : "127.0.0.1", address, err))
        return false;
    VMS_AUTO_FREE char *agents_port = vms_format(":%d", VMS_DEFAULT_PORT);
    if (address->port == VMS_DEFAULT_PORT && !(text && vms_ends_with(text, agents_port)))
        address->port = USUAL_PORT;
    if (!*address->host)
        snprintf(address->host, sizeof address->host, "0.0.0.0");
    return true;
}

static bool is_loopback(const char *host)
{
    struct addrinfo *found;
    if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return false;
    char number[NI_MAXHOST];
    bool all = true;
    for (const struct addrinfo *at = found; at && all; at = at->ai_next)
        all = getnameinfo(at->ai_addr, at->ai_addrlen, number, sizeof number, NULL, 0, NI_NUMERICHOST) == 0 &&
              (vms_starts_with(number, "127.") || vms_starts_with(number, "::ffff:127.") || !strcmp(number, "::1"));
    freeaddrinfo(found);
    return all;
}

static void exporter_deinit(struct vms_exporter *exporter)
{
    vms_vec_deinit(&exporter->allowed_hosts);
    free(exporter->password);
}

static bool allow_hosts(const struct vms_args *args, struct vms_exporter *exporter, struct vms_error *err)
{
    VMS_EACH(option, &args->options) {
        if (strcmp(option->name, "allow-host") != 0)
            continue;
        if (!*option->value || strpbrk(option->value, ":/*,"))
            return vms_fail(err, VMS_ERR_USAGE, "give one whole name without a port, and repeat the option for more",
                            "--allow-host takes a host name, not \"%s\"", option->value);
        vms_vec_push(&exporter->allowed_hosts, option->value);
        exporter->checks_host = true;
    }
    return true;
}

static char *password_file(const struct vms_args *args, const struct vms_client *client, struct vms_error *err)
{
    const char *given = vms_args_value(args, "password-file");
    return given ? vms_strdup(given) : vms_password_own_file(client->remotes.folder, err);
}

static bool show_password(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    VMS_AUTO_FREE char *path = password_file(args, &client, err);
    VMS_AUTO_FREE char *password = path ? vms_password_read(path, err) : NULL;
    if (!password)
        return false;
    if (client.json) {
        json_t *row = json_object();
        vms_json_text(row, "password", password);
        vms_json_text(row, "file", path);
        vms_json_print(row);
    } else {
        puts(password);
    }
    return true;
}

static bool require_password(const struct vms_args *args, const struct vms_client *client,
                             struct vms_exporter *exporter, struct vms_error *err)
{
    VMS_AUTO_FREE char *path = password_file(args, client, err);
    exporter->password = path ? vms_password_read(path, err) : NULL;
    if (exporter->password)
        vms_log("scrapers need the password in %s", path);
    return exporter->password != NULL;
}

static bool serve(const struct vms_args *args, struct vms_error *err)
{
    /* Before any thread starts, so that they all inherit it. */
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);
    signal(SIGPIPE, SIG_IGN);
    vms_progress_disable();

    VMS_CLIENT(client, args);
    struct vms_address address;
    if (!parse_address(vms_args_value(args, "listen"), &address, err))
        return false;
    bool on_loopback = is_loopback(address.host);
    VMS_SCOPED(exporter_deinit)
    struct vms_exporter exporter = {.agents = client.remotes.chosen ? client.remotes.chosen : "all",
                                    .timeout = client.remotes.timeout ? client.remotes.timeout : USUAL_TIMEOUT,
                                    .checks_host = on_loopback};
    vms_vec_push(&exporter.allowed_hosts, address.host);
    if (!allow_hosts(args, &exporter, err) || !vms_exporter_check(&exporter, err) ||
        (!vms_args_has(args, "no-password") && !require_password(args, &client, &exporter, err)))
        return false;
    VMS_SCOPED(vms_http_server_release)
    struct vms_http_server *server = vms_http_server_create(&address, vms_exporter_respond, &exporter, err);
    if (!server)
        return false;
    VMS_AUTO_FREE char *bound = vms_address_format(&address);
    if (!exporter.password)
        vms_log("anyone who can reach %s can read the names, figures and stacks of the watched processes", bound);
    else if (!on_loopback)
        vms_log("there is no TLS, so the password and the pages cross the network as plain text");
    vms_log("listening on %s", bound);
    int number;
    sigwait(&endings, &number);
    return true;
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    if (!vms_args_exclusive(args, "no-password", "password-file", err) ||
        !vms_args_exclusive(args, "no-password", "show-password", err))
        return false;
    return vms_args_has(args, "show-password") ? show_password(args, err) : serve(args, err);
}

const struct vms_command vms_client_exporter = {
    .name = "exporter",
    .arguments = "[--listen HOST:PORT | --show-password]",
    .summary = "Serve the watches of every agent to Prometheus and to pprof scrapers",
    .details = "/metrics has the figures from the newest snapshot of each running watch.\n"
               "/debug/pprof/heap serves such a snapshot as a profile, and /targets lists those\n"
               "profiles. --agent limits which agents are asked. An agent that is silent for\n"
               "--timeout (default 3s here) counts as down.\n"
               "Every request must send the password by basic authentication. The password is\n"
               "made on first use. There is no TLS.",
    .examples = "vmclient exporter\n"
                "vmclient exporter --show-password\n"
                "vmclient exporter --agent 'mac-*' --listen 127.0.0.1:17465",
    .options =
        (const struct vms_option[]){
            {"listen", "HOST:PORT", "where to listen (default 127.0.0.1:7465)", 0},
            {"allow-host", "NAME", "answer to this host name too, as behind a proxy; repeatable", 0},
            {"show-password", NULL, "print the password, and exit", 0},
            {"password-file", "FILE", "take the password from this file", 0},
            {"no-password", NULL, "answer everyone, as behind a proxy that checks who asks", 0},
            {0},
        },
    .run = run,
};
