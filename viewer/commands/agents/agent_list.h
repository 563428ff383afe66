/* The known agents, with what each says of itself. */
#pragma once

#include "viewer/commands/client.h"

/* `agent` is NULL for the local one. */
json_t *vms_known_agent_json(const struct vms_known_agent *agent, const char *default_name);
/* An agent that does not answer is a row like any other, and no failure. */
bool vms_print_agent_list(struct vms_client *client, bool ask_them, struct vms_error *err);
