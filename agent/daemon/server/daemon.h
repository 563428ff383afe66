#pragma once

#include "agent/daemon/config/settings.h"

/* Fills in the settings afresh. They are released even if it fails. */
typedef bool vms_settings_reader(const void *context, struct vms_settings *settings, struct vms_error *err);

/* Serves admitted clients until SIGTERM or SIGINT, and reads the settings again at SIGHUP. */
bool vms_daemon_run(const char *state_folder, vms_settings_reader *read_settings, const void *context,
                    struct vms_error *err);
/* Whether a daemon serves from this folder. Also true if the folder exists but we may not look. */
bool vms_daemon_may_be_running(const char *state_folder);
