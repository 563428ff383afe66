/* What the commands share: the options that recur, and the state of one run. */
#pragma once

#include "common/cli/args.h"
#include "viewer/import/load.h"
#include "viewer/model/call_site.h"
#include "viewer/print/overview.h"
#include "viewer/remote/fleet.h"

// clang-format off
#define VMS_BY_NAME_OPTION {"by-name", "NAME", "select the process by name, even a numeric one", 0}
#define VMS_BY_PID_OPTION {"by-pid", "PID", "select the process by pid", 0}
#define VMS_ALL_OPTION {"all", NULL, "include every process that matches", 0}
#define VMS_TREE_OPTION {"tree", NULL, "include its descendants and other helper processes", 0}
#define VMS_PROCESS_OPTION {"process", "NAME|PID", "use only this process, if the snapshot has several", 0}
#define VMS_ALLOC_FN_OPTION {"alloc-fn", "NAME", "treat this function or glob as a malloc wrapper; repeatable", 0}
#define VMS_LIMIT_OPTION {"limit", "N", "show at most N rows; 0 for all", 0}
#define VMS_DEPTH_OPTION {"depth", "N", "list N frames of each stack in a table; 0 for all", 0}
// clang-format on

#define VMS_NO_LIMIT UINT64_MAX

struct vms_client {
    const struct vms_args *args;
    bool json;
    struct vms_remotes remotes;
    struct vms_wrappers wrappers;
};

struct vms_client vms_client_start(const struct vms_args *args);
void vms_client_deinit(struct vms_client *client);
#define VMS_CLIENT(name, args) VMS_SCOPED(vms_client_deinit) struct vms_client name = vms_client_start(args)

/* Leaves *value alone if the option is absent, and reads 0 as VMS_NO_LIMIT. */
bool vms_client_bound(const struct vms_client *client, const char *option, uint64_t *value, struct vms_error *err);
/* --limit, else `table_rows` for a table and no limit for JSON. */
bool vms_client_row_limit(const struct vms_client *client, uint64_t table_rows, uint64_t *limit, struct vms_error *err);

/* Whether the line has a PROCESS, and what it selects. Failure is a usage error. */
bool vms_client_names_process(const struct vms_client *client);
bool vms_client_selector(const struct vms_client *client, Vms__ProcessSelector *selector, struct vms_error *err);

/* Opens the first word as a SNAP, limited by --process. */
bool vms_client_open_snap(struct vms_client *client, struct vms_series *series, struct vms_error *err);

/* Prints an error for each agent that failed, after what has been printed so far. */
void vms_client_report_failures(const struct vms_client *client, const struct vms_fleet *fleet);
/* The same, as the last step of a command: it fails if any agent did. */
bool vms_client_finish_fleet(const struct vms_client *client, const struct vms_fleet *fleet, struct vms_error *err);
/* The one agent's name, or "3 agents" for those that answered. The caller frees it. */
char *vms_fleet_label(const struct vms_fleet *fleet);
