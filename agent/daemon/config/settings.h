/* The daemon's configuration file, and the limits and rules that are in force. */
#pragma once

#include "common/base/message.h"
#include "common/net/address.h"
#include "worker.pb-c.h"

struct vms_limits {
    uint64_t clients, captures, watches;
    uint64_t queue_timeout_ns, capture_timeout_ns;
};

struct vms_settings {
    struct vms_address listen;
    uint64_t quota;
    const char *log_file; /* or NULL */
    struct vms_limits limits;
    Vms__Policy policy;
    struct vms_arena arena;
};

/* The file that is read unless --config names another. The caller frees it. */
char *vms_settings_path(const char *state_folder);
/* What the file leaves out gets its default. An error names the line. Release the settings even if this fails. */
bool vms_settings_load(struct vms_settings *settings, const char *path, bool must_exist, struct vms_error *err);
void vms_settings_deinit(struct vms_settings *settings);

/* Any thread may call these. Until settings are enforced, as in an embedded agent, the defaults are. */
void vms_settings_enforce(const struct vms_settings *settings);
struct vms_limits vms_limits_in_force(void);
/* NULL if every process may be inspected. */
Vms__Policy *vms_policy_in_force(struct vms_arena *arena);
