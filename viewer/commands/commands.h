#pragma once

#include "common/cli/program.h"

extern const struct vms_command vms_client_ps, vms_client_info, vms_client_take, vms_client_list, vms_client_download,
    vms_client_delete, vms_client_prune, vms_client_show, vms_client_regions, vms_client_top, vms_client_diff,
    vms_client_growth, vms_client_blocks, vms_client_agents, vms_client_key;
extern const struct vms_command vms_client_why, vms_client_report;
extern const struct vms_command vms_client_watch, vms_client_watches;
extern const struct vms_command vms_client_leaks, vms_client_sample;
extern const struct vms_command vms_client_attach, vms_client_detach;
extern const struct vms_command vms_client_tui;
extern const struct vms_command vms_client_trace, vms_client_exporter;

/* Builds the command from the list of export formats. Call it once. */
struct vms_command vms_client_export_command(void);
