#include <string.h>

#include "agent/commands/commands.h"
#include "agent/daemon/config/clients.h"
#include "common/base/memory.h"
#include "common/cli/complete.h"

void vms_agent_complete(const struct vms_slot *slot, struct vms_completion *completion)
{
    struct vms_error ignored = {0};
    VMS_AUTO_FREE char *folder = vms_state_folder(slot->args);
    VMS_AUTO_VEC vms_clients clients = {0};
    if (strcmp(slot->placeholder, "WHO") != 0 || !vms_clients_load(folder, &clients, &ignored))
        return;
    VMS_EACH(client, &clients) {
        vms_offer(completion, client->name, vms_role_name(client->role));
    }
}
