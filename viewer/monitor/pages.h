/* What the exporter answers at each path. Every request reads the known agents afresh, and has its own connections. */
#pragma once

#include "common/base/vec.h"
#include "viewer/monitor/http.h"

struct vms_exporter {
    const char *agents, *timeout; /* as for --agent and --timeout */
    char *password;               /* NULL admits everyone */
    bool checks_host;
    VMS_VEC(const char *) allowed_hosts; /* besides localhost and addresses */
};

/* Fails if the settings mean no agent. */
bool vms_exporter_check(const struct vms_exporter *exporter, struct vms_error *err);
/* Its context is the exporter. */
vms_http_responder vms_exporter_respond;
