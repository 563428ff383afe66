/* A snapshot on its way into the store. Its file is locked while in use, counts against the quota, and is removed
 * unless it is committed. */
#pragma once

#include "agent/daemon/store/store.h"
#include "common/snapshot/file_writer.h"

struct vms_spool {
    struct vms_record_sink sink; /* fails with VMS_ERR_STORE_FULL once the snapshot could not fit */
    struct vms_store *store;
    bool will_be_stored;
    bool from_program; /* set it after opening, to hold the spool to a program's share */
    int fd;
    char *path; /* NULL once committed */
    struct vms_file_writer writer;
};
#define VMS_SPOOL_INIT ((struct vms_spool){.fd = -1})

/* One that will not be stored competes only with other spools, so that a full store can still be looked past. */
bool vms_spool_open(struct vms_spool *spool, struct vms_store *store, bool will_be_stored, struct vms_error *err);
/* Completes the file, and syncs it if it will be stored. */
bool vms_spool_finish(struct vms_spool *spool, struct vms_error *err);
void vms_spool_deinit(struct vms_spool *spool);
