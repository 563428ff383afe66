#pragma once

#include "common/cli/program.h"
#include "common/net/address.h"

extern const struct vms_command vms_command_serve, vms_command_embedded, vms_command_worker, vms_command_doctor;
extern const struct vms_command vms_command_agent_key, vms_command_allow, vms_command_allowed, vms_command_revoke;

/* --state, or the default. The caller frees it. */
char *vms_state_folder(const struct vms_args *args);
/* --listen, or the default. */
bool vms_listen_address(const struct vms_args *args, struct vms_address *address, struct vms_error *err);
/* Offers the names of allowed clients. */
void vms_agent_complete(const struct vms_slot *slot, struct vms_completion *completion);
