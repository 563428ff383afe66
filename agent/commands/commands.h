#pragma once

#include "agent/daemon/server/daemon.h"
#include "common/cli/program.h"

extern const struct vms_command vms_command_attach_keeper;
extern const struct vms_command vms_command_serve, vms_command_embedded, vms_command_worker, vms_command_doctor;
extern const struct vms_command vms_command_agent_key, vms_command_allow, vms_command_allowed, vms_command_revoke;

/* --state, or the default. The caller frees it. */
char *vms_state_folder(const struct vms_args *args);
/* The configuration file, overridden by the options of this `struct vms_args`. */
vms_settings_reader vms_read_settings;
// clang-format off
#define VMS_CONFIG_OPTION {"config", "FILE", "read this configuration, not vmagent.conf in the state folder", 0}
// clang-format on
/* Offers the names of allowed clients. */
void vms_agent_complete(const struct vms_slot *slot, struct vms_completion *completion);
