/* The commands that pair an agent with its clients. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "agent/commands/commands.h"
#include "agent/daemon/config/clients.h"
#include "agent/daemon/server/daemon.h"
#include "agent/daemon/watch/owners.h"
#include "common/base/os.h"
#include "common/base/text.h"

static bool run_key(const struct vms_args *args, struct vms_error *err)
{
    VMS_AUTO_FREE char *state_folder = vms_state_folder(args);
    VMS_SCOPED(vms_identity_release) struct vms_identity *identity = NULL;
    if (!vms_identity_load(state_folder, VMS_AGENT_KEY_FILE, &identity, err))
        return false;
    puts(vms_identity_fingerprint(identity)->text);
    return true;
}

const struct vms_command vms_command_agent_key = {
    .name = "key",
    .summary = "Print this agent's fingerprint, for `vmclient agents add`",
    .examples = "vmagent key",
    .run = run_key,
};

static void warn_if_system_daemon_differs(const char *state_folder)
{
    VMS_AUTO_FREE char *ours = realpath(state_folder, NULL);
    VMS_AUTO_FREE char *system = realpath(vms_os_system_state_folder, NULL);
    if (system && !vms_text_equal(ours, system) && vms_daemon_may_be_running(system))
        fprintf(stderr, "warning: the system's daemon reads its clients from %s; to change those, run this as root%s\n",
                vms_os_system_state_folder, " without --state or $VMSNAP_HOME");
}

/* A key that is allowed again keeps its name, and so its snapshots. A new one is named after its first characters. */
static void choose_name(const char *state_folder, struct vms_allowed_client *client)
{
    struct vms_allowed_client known;
    struct vms_error unknown = {0};
    if (vms_clients_find(state_folder, &client->fingerprint, &known, &unknown)) {
        memcpy(client->name, known.name, sizeof client->name);
        return;
    }
    snprintf(client->name, sizeof client->name, "key-%.8s", strchr(client->fingerprint.text, ':') + 1);
    for (char *letter = client->name + strlen("key-"); *letter; letter++)
        if (!isalnum((unsigned char)*letter))
            *letter = '_';
}

/* Snapshots and watches belong to a name, and not to a key. */
static void note_what_the_name_means(const vms_clients *earlier, const struct vms_allowed_client *client)
{
    bool is_shared = false;
    VMS_EACH(other, earlier) {
        bool same_name = !strcmp(other->name, client->name);
        bool same_key = !strcmp(other->fingerprint.text, client->fingerprint.text);
        is_shared |= same_name && !same_key;
        if (same_key && !same_name)
            fprintf(stderr, "note: this key was called %s, and its snapshots and watches keep that owner\n",
                    other->name);
    }
    if (is_shared)
        fprintf(stderr,
                "note: another key is called %s too; each may delete the other's snapshots and stop its watches\n",
                client->name);
}

static bool run_allow(const struct vms_args *args, struct vms_error *err)
{
    struct vms_allowed_client client = {.role = VMS_ROLE_STANDARD};
    const char *name = vms_args_value(args, "name");
    if (!vms_args_exclusive(args, "read-only", "contents", err) ||
        !vms_args_exclusive(args, "read-only", "attach", err) ||
        !vms_fingerprint_parse(args->words.items[0], &client.fingerprint, err) ||
        (name && !vms_check_client_name(name, err)))
        return false;
    if (vms_args_has(args, "read-only"))
        client.role = VMS_ROLE_READ_ONLY;
    if (vms_args_has(args, "contents"))
        client.role = VMS_ROLE_CONTENTS;
    client.may_attach = vms_args_has(args, "attach");
    VMS_AUTO_FREE char *state_folder = vms_state_folder(args);
    if (name)
        snprintf(client.name, sizeof client.name, "%s", name);
    else
        choose_name(state_folder, &client);
    VMS_AUTO_VEC vms_clients earlier = {0};
    struct vms_error bad_line = {0}; /* allowing reports it */
    vms_clients_load(state_folder, &earlier, &bad_line);
    if (!vms_clients_allow(state_folder, &client, err))
        return false;
    note_what_the_name_means(&earlier, &client);
    VMS_AUTO_FREE char *path = vms_clients_path(state_folder);
    printf("Allowed %s (%s%s) in %s\n", client.name, vms_role_name(client.role), client.may_attach ? ", attach" : "",
           path);
    warn_if_system_daemon_differs(state_folder);
    return true;
}

const struct vms_command vms_command_allow = {
    .name = "allow",
    .arguments = "FINGERPRINT [--name WHO] [--read-only | --contents] [--attach]",
    .summary = "Admit a client, by the fingerprint that `vmclient key` prints",
    .details = "A client may look at processes, take, list and download snapshots, and delete\n"
               "its own. Allowing a key again changes its name or rights. No restart is needed.",
    .examples = "vmagent allow SHA256:... --name dev\nvmagent allow SHA256:... --name dashboard --read-only",
    .options =
        (const struct vms_option[]){
            {"name", "WHO", "its name in the log, and as the owner of its snapshots", 0},
            {"read-only", NULL, "it may only list and download", 0},
            {"contents", NULL, "it may also read block contents and environments", 0},
            {"attach", NULL, "it may also load the recorder into running processes", 0},
            {0},
        },
    .min_words = 1,
    .max_words = 1,
    .run = run_allow,
};

static bool run_allowed(const struct vms_args *args, struct vms_error *err)
{
    VMS_AUTO_FREE char *state_folder = vms_state_folder(args);
    VMS_AUTO_VEC vms_clients clients = {0};
    if (!vms_clients_load(state_folder, &clients, err))
        return false;
    int width = 0;
    VMS_EACH(client, &clients) {
        width = VMS_MAX(width, (int)strlen(client->name));
    }
    VMS_EACH(client, &clients) {
        printf("%-*s  %-9s  %s%s\n", width, client->name, vms_role_name(client->role), client->fingerprint.text,
               client->may_attach ? "  attach" : "");
    }
    if (!clients.count)
        fprintf(stderr, "No client is allowed in %s; `vmagent allow FINGERPRINT` admits one.\n", state_folder);
    return true;
}

const struct vms_command vms_command_allowed = {
    .name = "allowed",
    .summary = "List the clients that are admitted",
    .examples = "vmagent allowed",
    .run = run_allowed,
};

static bool run_revoke(const struct vms_args *args, struct vms_error *err)
{
    const char *who = args->words.items[0];
    VMS_AUTO_FREE char *state_folder = vms_state_folder(args);
    VMS_AUTO_FREE char *path = vms_clients_path(state_folder);
    VMS_AUTO_VEC vms_clients removed = {0};
    size_t watches;
    if (!vms_clients_revoke(state_folder, who, &removed, err) ||
        !vms_watches_revoke(state_folder, who, &removed, &watches, err))
        return false;
    warn_if_system_daemon_differs(state_folder);
    if (!removed.count && !watches)
        return vms_fail(err, VMS_ERR_NOT_FOUND, "`vmagent allowed` lists the clients",
                        "%s has no client with the name or fingerprint \"%s\"", path, who);
    if (removed.count)
        printf("Revoked %s (%zu %s) in %s\n", who, removed.count, removed.count == 1 ? "key" : "keys", path);
    if (watches)
        printf("Ended %zu detached %s of %s\n", watches, watches == 1 ? "watch" : "watches", who);
    return true;
}

const struct vms_command vms_command_revoke = {
    .name = "revoke",
    .arguments = "WHO",
    .summary = "Stop admitting a client, by name or fingerprint",
    .details = "The client's detached watches end, and its snapshots stay. No restart is needed.",
    .examples = "vmagent revoke dev",
    .min_words = 1,
    .max_words = 1,
    .run = run_revoke,
};
