#include "agent/daemon/config/clients.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/lines.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define BLANKS " \t"
#define LINE_HINT "a line is FINGERPRINT NAME [read-only|standard|contents] [attach]; correct it or remove it"

static const char *const role_names[] = {"read-only", "standard", "contents", "local"};

const char *vms_role_name(enum vms_role role)
{
    return role_names[role];
}

char *vms_clients_path(const char *state_folder)
{
    return vms_format("%s/allowed-clients", state_folder);
}

bool vms_check_client_name(const char *name, struct vms_error *err)
{
    return vms_check_name("client", name, err) &&
           (!vms_starts_with(name, VMS_PROGRAM_OWNER_PREFIX) ||
            vms_fail(err, VMS_ERR_USAGE, "choose another name",
                     "names that start with " VMS_PROGRAM_OWNER_PREFIX " are for the snapshots that programs ask for"));
}

static bool parse_role(const char *word, enum vms_role *role)
{
    for (*role = VMS_ROLE_READ_ONLY; *role < VMS_ROLE_LOCAL; ++*role)
        if (!strcmp(word, role_names[*role]))
            return true;
    return false;
}

/* A blank line or a comment leaves the name empty. */
static bool parse_line(const char *line, struct vms_allowed_client *client, struct vms_error *err)
{
    VMS_AUTO_FREE char *copy = vms_format("%.*s", (int)strcspn(line, "#"), line);
    char *rest = NULL;
    const char *key = strtok_r(copy, BLANKS, &rest);
    *client = (struct vms_allowed_client){.role = VMS_ROLE_STANDARD};
    if (!key)
        return true;
    const char *name = strtok_r(NULL, BLANKS, &rest);
    const char *role = name ? strtok_r(NULL, BLANKS, &rest) : NULL;
    if (!vms_fingerprint_parse(key, &client->fingerprint, err) || !vms_check_client_name(name ? name : "", err))
        return vms_fail(err, VMS_ERR_INVALID, LINE_HINT, "%s", err->message);
    const char *right = role ? strtok_r(NULL, BLANKS, &rest) : NULL;
    client->may_attach = vms_text_equal(right, "attach");
    if (role && (!parse_role(role, &client->role) || (right && (!client->may_attach || strtok_r(NULL, BLANKS, &rest)))))
        return vms_fail(err, VMS_ERR_INVALID, LINE_HINT, "what follows the name is not a role");
    if (client->may_attach && client->role == VMS_ROLE_READ_ONLY)
        return vms_fail(err, VMS_ERR_INVALID, LINE_HINT, "a read-only client cannot attach");
    snprintf(client->name, sizeof client->name, "%s", name);
    return true;
}

/* The list is read for every handshake and request, so a stranger could fill the disk with one complaint. NULL says
 * that all is well again. */
static void complain_once(const char *complaint)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char *latest;
    pthread_mutex_lock(&lock);
    if (complaint && !vms_text_equal(complaint, latest))
        vms_log("%s", complaint);
    free(latest);
    latest = vms_strdup(complaint);
    pthread_mutex_unlock(&lock);
}

/* One pass over the file. */
struct scan {
    const char *who; /* a name or fingerprint to match; NULL matches all */
    bool strict;     /* a bad line fails the scan, rather than being noted */
    vms_clients matches;
    struct vms_buffer other_lines, complaints;
};

static void scan_deinit(struct scan *scan)
{
    vms_vec_deinit(&scan->matches);
    vms_buffer_deinit(&scan->other_lines);
    vms_buffer_deinit(&scan->complaints);
}

static bool scan_file(const char *state_folder, struct scan *scan, struct vms_error *err)
{
    VMS_AUTO_FREE char *path = vms_clients_path(state_folder);
    VMS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || vms_fail_errno(err, "open", path);
    VMS_SCOPED(vms_lines_deinit) struct vms_lines lines;
    vms_lines_init(&lines, fd, path);
    for (char *line; vms_lines_next(&lines, &line, err);) {
        if (!line) {
            complain_once(scan->complaints.size ? vms_buffer_text(&scan->complaints) : NULL);
            return true;
        }
        struct vms_allowed_client client;
        if (!parse_line(line, &client, err)) {
            vms_lines_locate(&lines, err);
            if (scan->strict)
                return false;
            vms_buffer_printf(&scan->complaints, "%signored %s", scan->complaints.size ? "; " : "", err->message);
        }
        if (*client.name &&
            (!scan->who || !strcmp(scan->who, client.name) || !strcmp(scan->who, client.fingerprint.text)))
            vms_vec_push(&scan->matches, client);
        else
            vms_buffer_printf(&scan->other_lines, "%s\n", line);
    }
    return false;
}

bool vms_clients_load(const char *state_folder, vms_clients *clients, struct vms_error *err)
{
    VMS_SCOPED(scan_deinit) struct scan scan = {.strict = true};
    if (!scan_file(state_folder, &scan, err))
        return false;
    VMS_EACH(client, &scan.matches) {
        vms_vec_push(clients, *client);
    }
    return true;
}

bool vms_clients_find(const char *state_folder, const struct vms_fingerprint *key, struct vms_allowed_client *client,
                      struct vms_error *err)
{
    if (!*key->text)
        return vms_fail(err, VMS_ERR_DENIED, "connect with vmclient, which presents its key",
                        "the client presented no certificate");
    VMS_SCOPED(scan_deinit) struct scan scan = {.who = key->text};
    if (!scan_file(state_folder, &scan, err)) {
        /* The details are not for a stranger. */
        complain_once(err->message);
        return vms_fail(err, VMS_ERR_FAILED, "look in the agent's log", "the agent cannot read its list of clients");
    }
    if (!scan.matches.count) {
        vms_fail(err, VMS_ERR_DENIED, "", "the agent does not allow this client's key, %s", key->text);
        return vms_hint(err, "on the agent's machine, run: vmagent allow %s --name YOUR_NAME", key->text);
    }
    *client = scan.matches.items[0];
    return true;
}

static bool rewrite(const char *state_folder, struct scan *scan, const struct vms_allowed_client *added,
                    struct vms_error *err)
{
    VMS_AUTO_FREE char *lock_path = vms_format("%s/lock", state_folder);
    VMS_AUTO_FREE char *path = vms_clients_path(state_folder);
    VMS_AUTO_CLOSE int lock = -1;
    if (!vms_make_folders(state_folder, err) || !vms_lock_file(lock_path, &lock, err) ||
        !scan_file(state_folder, scan, err))
        return false;
    if (added)
        vms_buffer_printf(&scan->other_lines, "%s %s %s%s\n", added->fingerprint.text, added->name,
                          role_names[added->role], added->may_attach ? " attach" : "");
    return (!added && !scan->matches.count) ||
           vms_replace_file(path, scan->other_lines.data, scan->other_lines.size, err);
}

bool vms_clients_allow(const char *state_folder, const struct vms_allowed_client *client, struct vms_error *err)
{
    VMS_SCOPED(scan_deinit) struct scan scan = {.who = client->fingerprint.text};
    return rewrite(state_folder, &scan, client, err);
}

bool vms_clients_revoke(const char *state_folder, const char *who, vms_clients *removed, struct vms_error *err)
{
    VMS_SCOPED(scan_deinit) struct scan scan = {.who = who};
    if (!rewrite(state_folder, &scan, NULL, err))
        return false;
    VMS_EACH(client, &scan.matches) {
        vms_vec_push(removed, *client);
    }
    return true;
}
