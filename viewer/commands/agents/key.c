#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/output/json.h"

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    const struct vms_identity *identity = vms_remotes_identity(&client.remotes, err);
    if (!identity)
        return false;
    const char *fingerprint = vms_identity_fingerprint(identity)->text;
    if (client.json) {
        json_t *row = json_object();
        vms_json_text(row, "fingerprint", fingerprint);
        vms_json_print(row);
    } else {
        puts(fingerprint);
    }
    return true;
}

const struct vms_command vms_client_key = {
    .name = "key",
    .summary = "Print this client's fingerprint, for `vmagent allow`",
    .details = "The key is created on first use.",
    .examples = "ssh lab.example.com vmagent allow \"$(vmclient key)\" --name dev",
    .run = run,
};
