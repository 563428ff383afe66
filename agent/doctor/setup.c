#include "agent/doctor/doctor.h"

#include <sys/stat.h>
#include <unistd.h>

#include "agent/daemon/config/clients.h"
#include "agent/daemon/store/store.h"
#include "common/base/text.h"
#include "common/net/connection.h"
#include "common/net/tcp.h"

static bool grants(const char *path, mode_t rights)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & rights);
}

static struct vms_finding check_key(const char *folder, struct vms_identity **identity)
{
    struct vms_error err = {0};
    if (!vms_identity_load(folder, VMS_AGENT_KEY_FILE, identity, &err))
        return vms_finding_from(VMS_BROKEN, &err);
    VMS_AUTO_FREE char *path = vms_format("%s/" VMS_AGENT_KEY_FILE, folder);
    if (grants(path, S_IRWXG | S_IRWXO))
        return vms_finding(VMS_BROKEN, "give it mode 600, or remove it to get a new key", "others have access to %s",
                           path);
    return vms_finding(VMS_WORKS, "", "%s", vms_identity_fingerprint(*identity)->text);
}

static struct vms_finding check_clients(const char *folder)
{
    struct vms_error err = {0};
    VMS_AUTO_VEC vms_clients clients = {0};
    VMS_AUTO_FREE char *path = vms_clients_path(folder);
    if (grants(path, S_IWOTH) || grants(folder, S_IWOTH))
        return vms_finding(VMS_BROKEN, "run `chmod o-w` on the file and its folder, and check `vmagent allowed`",
                           "anyone can add a key to %s", path);
    if (!vms_clients_load(folder, &clients, &err))
        return vms_finding_from(VMS_BROKEN, &err);
    if (!clients.count)
        return vms_finding(VMS_LIMITED, "run `vmagent allow FINGERPRINT`, with what `vmclient key` prints",
                           "none is allowed, so the daemon admits nobody");
    return vms_finding(VMS_WORKS, "", "%zu allowed", clients.count);
}

static struct vms_finding check_store(const char *folder)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_store_release) struct vms_store *store = NULL;
    Vms__Status status = VMS__STATUS__INIT;
    uint64_t unused_id; /* taking one proves that the store can be written */
    if (!vms_store_open(folder, &store, &err) || !vms_store_new_id(store, &unused_id, &err) ||
        !vms_store_status(store, &status, &err))
        return vms_finding_from(VMS_BROKEN, &err);
    bool full = status.store_bytes >= status.quota;
    return vms_finding(full ? VMS_LIMITED : VMS_WORKS,
                       full ? "delete snapshots, or give the daemon a larger --quota" : "", "%s of %s used in %s",
                       vms_size_label(status.store_bytes).text, vms_size_label(status.quota).text, folder);
}

static struct vms_finding identify_listener(struct vms_address address, const char *text,
                                            const struct vms_identity *identity)
{
    struct vms_error err = {0};
    struct vms_fingerprint key;
    if (!*address.host)
        snprintf(address.host, sizeof address.host, "127.0.0.1");
    if (!vms_connection_probe(&address, identity, &key, &err))
        return vms_finding(VMS_BROKEN, "stop that program, or give the daemon another port with --listen",
                           "%s is taken by something that does not answer as vmagent does", text);
    if (vms_text_equal(key.text, vms_identity_fingerprint(identity)->text))
        return vms_finding(VMS_WORKS, "", "the daemon is listening on %s", text);
    return vms_finding(VMS_LIMITED, "to check that one, run the doctor as its user and with its --state",
                       "a daemon with another key, %s, is listening on %s", key.text, text);
}

static struct vms_finding check_port(struct vms_address address, const struct vms_identity *identity)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_listener_release) struct vms_listener *listener = NULL;
    VMS_AUTO_FREE char *text = vms_address_format(&address);
    struct vms_address bound = address;
    if (vms_listener_open(&bound, &listener, &err))
        return vms_finding(VMS_WORKS, "", "%s is free: no daemon is listening there", text);
    if (err.code != VMS_ERR_BUSY || !identity)
        return vms_finding_from(VMS_BROKEN, &err);
    return identify_listener(address, text, identity);
}

void vms_doctor_check_setup(struct vms_report *report, const char *state_folder, struct vms_address address)
{
    VMS_SCOPED(vms_identity_release) struct vms_identity *identity = NULL;
    vms_report_add(report, "key", check_key(state_folder, &identity));
    vms_report_add(report, "clients", check_clients(state_folder));
    vms_report_add(report, "store", check_store(state_folder));
    vms_report_add(report, "port", check_port(address, identity));
}
