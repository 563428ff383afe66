/* What the files of the store share. */
#pragma once

#include "agent/daemon/store/index.h"

#define VMS_QUOTA_FILE "quota"
#define VMS_LAST_ID_FILE "last-id"

struct vms_store {
    char *folder, *snapshots_folder, *spool_folder;
    uint64_t quota;
    struct vms_index index;
};

/* Every change to the store is made under this lock. Closing *fd releases it. */
bool vms_store_lock(const struct vms_store *store, int *fd, struct vms_error *err);
/* The caller frees it. */
char *vms_store_snapshot_path(const struct vms_store *store, uint64_t id);
uint64_t vms_store_read_number(const struct vms_store *store, const char *name, uint64_t if_absent);
bool vms_store_write_number(const struct vms_store *store, const char *name, uint64_t number, bool durably,
                            struct vms_error *err);
bool vms_store_fail_not_found(uint64_t id, struct vms_error *err);
/* Makes sure that later ids are above this one. Needs the lock. */
bool vms_store_reserve_ids(const struct vms_store *store, uint64_t highest, struct vms_error *err);
/* Makes the index agree with the files. Needs the lock. */
bool vms_store_reconcile(struct vms_store *store, bool log_damage, struct vms_error *err);
/* The size of the spools that are in use. */
uint64_t vms_store_spooled_bytes(const struct vms_store *store);
/* Needs the lock. */
void vms_store_remove_abandoned_spools(const struct vms_store *store);
/* Removes rows from the index until the new snapshot fits, and lists their ids. Needs a transaction. */
bool vms_store_evict(struct vms_store *store, const Vms__Header *header, uint64_t size, vms_ids *dropped,
                     struct vms_error *err);
bool vms_store_fail_full(const struct vms_store *store, uint64_t kept_bytes, struct vms_error *err);
bool vms_store_check_programs_share(const struct vms_store *store, uint64_t size, struct vms_error *err);
