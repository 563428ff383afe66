/* Snapshots to delete. All are chosen before the first goes, so that a mistake on the line deletes nothing. */
#pragma once

#include "viewer/commands/client.h"

/* Zeroed is empty. */
struct vms_deletion {
    VMS_VEC(struct vms_doomed) snapshots;
    struct vms_interner refs;
    struct vms_arena arena;
};

/* A snapshot that is there already is not added again. */
void vms_deletion_add(struct vms_deletion *deletion, struct vms_remote *remote, const Vms__Summary *summary,
                      uint64_t size);
/* Prints a line for each. */
bool vms_deletion_run(const struct vms_deletion *deletion, bool json, struct vms_error *err);
void vms_deletion_deinit(struct vms_deletion *deletion);

void vms_report_deletion(const char *agent, const Vms__Summary *summary, uint64_t size, bool json, bool dry_run);
