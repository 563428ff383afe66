/* The store's SQLite index. One that turns out to be damaged is removed, so that the next open rebuilds it. */
#pragma once

#include "agent/daemon/store/store.h"

struct vms_index {
    struct sqlite3 *database;
    char *path;
};

struct vms_index_usage {
    uint64_t snapshots, bytes, expirable_bytes, watch_bytes;
};

typedef VMS_VEC(uint64_t) vms_ids;

/* *ready is false if it has yet to be filled. Close it even if this fails. */
bool vms_index_open(struct vms_index *index, const char *folder, bool *ready, struct vms_error *err);
void vms_index_close(struct vms_index *index);
/* Reads every page of it. */
bool vms_index_is_sound(struct vms_index *index);
/* Replaces it with an empty one that is not ready. */
bool vms_index_recreate(struct vms_index *index, struct vms_error *err);
bool vms_index_mark_ready(struct vms_index *index, struct vms_error *err);

bool vms_index_begin(struct vms_index *index, struct vms_error *err);
/* Commits if `succeeded`, else rolls back. True if it committed. */
bool vms_index_end(struct vms_index *index, bool succeeded, struct vms_error *err);

bool vms_index_insert(struct vms_index *index, const struct vms_store_entry *entry, uint64_t size,
                      struct vms_error *err);
bool vms_index_remove(struct vms_index *index, uint64_t id, struct vms_error *err);
bool vms_index_usage(struct vms_index *index, struct vms_index_usage *usage, struct vms_error *err);
/* In rising order. */
bool vms_index_all_ids(struct vms_index *index, vms_ids *ids, struct vms_error *err);
/* Each of these gives 0 if there is none. */
bool vms_index_oldest_to_expire(struct vms_index *index, uint64_t *id, struct vms_error *err);
bool vms_index_oldest_from_programs(struct vms_index *index, const char *owner, uint64_t *id, struct vms_error *err);
bool vms_index_bytes_from_programs(struct vms_index *index, const char *owner, uint64_t *bytes, struct vms_error *err);
bool vms_index_last_sequence(struct vms_index *index, const char *owner, const char *name, uint64_t *sequence,
                             struct vms_error *err);
/* From the largest series of a watch, but never its first or newest point, or that of its peak heap or footprint. */
bool vms_index_next_to_thin(struct vms_index *index, uint64_t *id, struct vms_error *err);

bool vms_index_list(struct vms_index *index, const Vms__ListStoredSnapshots *query, struct vms_store_page *page,
                    struct vms_error *err);
