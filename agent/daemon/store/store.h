/* The agent's snapshots: a file each, and an SQLite index that can always be rebuilt from the files.
 * Any number of processes and threads may share a store, each through a handle of its own. */
#pragma once

#include "collector.pb-c.h"
#include "common/base/vec.h"
#include "common/snapshot/file_reader.h"

#define VMS_DEFAULT_QUOTA (UINT64_C(10) << 30)

struct vms_store;

/* Creates the store on first use, and rebuilds an index that is absent or unreadable. */
bool vms_store_open(const char *state_folder, struct vms_store **out, struct vms_error *err);
void vms_store_destroy(struct vms_store *store);
VMS_DEFINE_RELEASE(vms_store)

/* Undoes what a crash left: removes abandoned spools, and makes the index agree with the files. A file that cannot be
 * read is left alone, and logged if `log_damage`. */
bool vms_store_recover(struct vms_store *store, bool log_damage, struct vms_error *err);
/* The quota is kept in the store, so that every agent that shares it obeys the same one. */
bool vms_store_set_quota(struct vms_store *store, uint64_t quota, struct vms_error *err);
bool vms_store_status(struct vms_store *store, Vms__Status *status, struct vms_error *err);

/* Never the same twice, even if the index is lost. */
bool vms_store_new_id(struct vms_store *store, uint64_t *id, struct vms_error *err);

/* Of the newest point of that watch, or 0. */
bool vms_store_last_sequence(struct vms_store *store, const char *owner, const char *name, uint64_t *sequence,
                             struct vms_error *err);

/* What the index keeps of a snapshot. */
struct vms_store_entry {
    Vms__Summary *summary;
    VMS_VEC(Vms__Process *) processes;
};

struct vms_spool;
/* Makes a finished spool the stored snapshot with its header's id, dropping others if it needs their room. */
bool vms_store_commit(struct vms_store *store, struct vms_spool *spool, const struct vms_store_entry *entry,
                      struct vms_error *err);

struct vms_store_page {
    VMS_VEC(Vms__StoredSnapshot *) snapshots;
    bool more;
    struct vms_arena arena;
};

bool vms_store_list(struct vms_store *store, const Vms__ListStoredSnapshots *query, struct vms_store_page *page,
                    struct vms_error *err);
void vms_store_page_deinit(struct vms_store_page *page);
/* A page of exactly one, or VMS_ERR_SNAPSHOT_NOT_FOUND. */
bool vms_store_find(struct vms_store *store, uint64_t id, struct vms_store_page *page, struct vms_error *err);
/* The open file stays readable even if the snapshot is deleted. */
bool vms_store_open_file(struct vms_store *store, uint64_t id, struct vms_file *file, struct vms_error *err);
bool vms_store_delete(struct vms_store *store, uint64_t id, struct vms_error *err);
