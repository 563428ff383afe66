#pragma once

#include "common/net/address.h"

/* Serves admitted clients, a thread each, until SIGTERM or SIGINT. */
bool vms_daemon_run(const char *state_folder, struct vms_address address, uint64_t quota, struct vms_error *err);
/* Whether a daemon serves from this folder. Also true if the folder exists but we may not look. */
bool vms_daemon_may_be_running(const char *state_folder);
