#include "viewer/commands/completion.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/text.h"
#include "viewer/commands/client.h"
#include "viewer/print/groups.h"
#include "viewer/remote/requests.h"

struct offer {
    struct vms_completion *completion;
    bool wants_pids;
    const char *agent_prefix; /* "lab:", or "" */
};

static bool offer_process(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    (void)err;
    const struct offer *offer = context;
    if (reply->kind_case != VMS__REPLY__KIND_PROCESS)
        return true;
    const char *name = reply->process->name;
    VMS_AUTO_FREE char *pid = vms_format("%" PRIu64, reply->process->pid);
    uint64_t number;
    if (offer->wants_pids)
        vms_offer(offer->completion, pid, name);
    else if (name && *name != '-' && !vms_parse_u64(name, &number)) /* it would be read as an option or a pid */
        vms_offer(offer->completion, name, "process");
    return true;
}

static void offer_processes(struct vms_remotes *remotes, struct offer offer)
{
    struct vms_error ignored = {0};
    Vms__ListProcesses query = VMS__LIST_PROCESSES__INIT;
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_LIST_PROCESSES;
    request.list_processes = &query;
    struct vms_remote *remote;
    if (vms_remotes_connect(remotes, NULL, &remote, &ignored))
        vms_remote_call(remote, &request, &(struct vms_reply_handler){offer_process, &offer, NULL}, &ignored);
}

static void offer_snapshot(void *context, const Vms__StoredSnapshot *snapshot)
{
    const struct offer *offer = context;
    const Vms__Header *header = snapshot->summary->header;
    VMS_AUTO_FREE char *word = header->name && *header->name
                                   ? vms_format("%s%s", offer->agent_prefix, header->name)
                                   : vms_format("%s%" PRIu64, offer->agent_prefix, header->id);
    if (*word != '-')
        vms_offer(offer->completion, word, snapshot->summary->process->name);
}

static void offer_snapshots(struct vms_remotes *remotes, struct vms_completion *completion)
{
    const char *typed = completion->typed;
    if (strchr(typed, '/'))
        return;
    struct vms_error ignored = {0};
    int length = (int)strcspn(typed, ":");
    VMS_AUTO_FREE char *agent = typed[length] ? vms_format("%.*s", length, typed) : NULL;
    VMS_AUTO_FREE char *prefix = vms_format("%.*s", agent ? length + 1 : 0, typed);
    struct vms_remote *remote;
    if (vms_remotes_connect(remotes, agent, &remote, &ignored))
        vms_remote_list(remote, (Vms__ListStoredSnapshots)VMS__LIST_STORED_SNAPSHOTS__INIT, offer_snapshot,
                        &(struct offer){.completion = completion, .agent_prefix = prefix}, &ignored);
}

static void offer_agents(const char *folder, struct vms_completion *completion)
{
    struct vms_error ignored = {0};
    VMS_SCOPED(vms_known_agents_deinit) struct vms_known_agents agents = VMS_KNOWN_AGENTS_INIT;
    vms_offer(completion, VMS_LOCAL_AGENT, "this machine");
    if (!vms_known_agents_load(&agents, folder, &ignored))
        return;
    VMS_EACH(agent, &agents.list) {
        vms_offer(completion, agent->name, agent->address.host);
    }
}

static bool means_known_agent(const struct vms_slot *slot)
{
    if (slot->option)
        return !strcmp(slot->option, "agent");
    return vms_text_equal(slot->command, "agents") && slot->args->words.count &&
           strcmp(slot->args->words.items[0], "add") != 0;
}

void vms_client_complete(const struct vms_slot *slot, struct vms_completion *completion)
{
    VMS_CLIENT(client, slot->args);
    const char *placeholder = slot->placeholder;
    if (!strcmp(placeholder, "PROCESS") || !strcmp(placeholder, "PATTERN") || vms_text_equal(slot->option, "by-name"))
        offer_processes(&client.remotes, (struct offer){.completion = completion});
    else if (vms_text_equal(slot->option, "by-pid"))
        offer_processes(&client.remotes, (struct offer){.completion = completion, .wants_pids = true});
    else if (!strcmp(placeholder, "SNAP"))
        offer_snapshots(&client.remotes, completion);
    else if (means_known_agent(slot))
        offer_agents(client.remotes.folder, completion);
    else if (vms_text_equal(slot->option, "by"))
        for (enum vms_group_by by = VMS_BY_STACK; vms_group_by_name(by); by++)
            vms_offer(completion, vms_group_by_name(by), NULL);
}
