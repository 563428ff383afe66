#include "agent/daemon/store/store.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/daemon/store/internal.h"
#include "agent/daemon/store/spool.h"
#include "common/base/file.h"

static bool open_index(struct vms_store *store, bool *ready, struct vms_error *err)
{
    vms_index_close(&store->index);
    return vms_index_open(&store->index, store->folder, ready, err);
}

static bool rebuild_index(struct vms_store *store, bool log_damage, struct vms_error *err)
{
    return vms_index_recreate(&store->index, err) && vms_store_reconcile(store, log_damage, err) &&
           vms_index_mark_ready(&store->index, err);
}

static bool set_up(struct vms_store *store, struct vms_error *err)
{
    VMS_AUTO_CLOSE int lock = -1;
    bool ready;
    if (!vms_make_folders(store->snapshots_folder, err) || !vms_make_folders(store->spool_folder, err) ||
        !vms_store_lock(store, &lock, err) || !open_index(store, &ready, err))
        return false;
    store->quota = vms_store_read_number(store, VMS_QUOTA_FILE, VMS_DEFAULT_QUOTA);
    return ready || rebuild_index(store, false, err);
}

bool vms_store_open(const char *state_folder, struct vms_store **out, struct vms_error *err)
{
    struct vms_store *store = vms_alloc(1, sizeof *store);
    store->folder = vms_format("%s/store", state_folder);
    store->snapshots_folder = vms_format("%s/snapshots", store->folder);
    store->spool_folder = vms_format("%s/spool", store->folder);
    if (!set_up(store, err)) {
        vms_store_destroy(store);
        return false;
    }
    *out = store;
    return true;
}

void vms_store_destroy(struct vms_store *store)
{
    if (!store)
        return;
    vms_index_close(&store->index);
    free(store->folder);
    free(store->snapshots_folder);
    free(store->spool_folder);
    free(store);
}

/* Someone else may have rebuilt the index since we opened it, so a change starts from the current one. */
static bool lock_for_change(struct vms_store *store, int *lock, struct vms_error *err)
{
    bool ready;
    return vms_store_lock(store, lock, err) && open_index(store, &ready, err) &&
           (ready || rebuild_index(store, false, err));
}

bool vms_store_recover(struct vms_store *store, bool log_damage, struct vms_error *err)
{
    VMS_AUTO_CLOSE int lock = -1;
    if (!lock_for_change(store, &lock, err))
        return false;
    vms_store_remove_abandoned_spools(store);
    return vms_index_is_sound(&store->index) ? vms_store_reconcile(store, log_damage, err)
                                             : rebuild_index(store, log_damage, err);
}

bool vms_store_set_quota(struct vms_store *store, uint64_t quota, struct vms_error *err)
{
    VMS_AUTO_CLOSE int lock = -1;
    if (quota != store->quota &&
        (!vms_store_lock(store, &lock, err) || !vms_store_write_number(store, VMS_QUOTA_FILE, quota, true, err)))
        return false;
    store->quota = quota;
    return true;
}

bool vms_store_status(struct vms_store *store, Vms__Status *status, struct vms_error *err)
{
    struct vms_index_usage usage;
    if (!vms_index_usage(&store->index, &usage, err))
        return false;
    VMS_SET(status, stored_snapshots, usage.snapshots);
    VMS_SET(status, store_bytes, usage.bytes);
    VMS_SET(status, quota, store->quota);
    return true;
}

bool vms_store_new_id(struct vms_store *store, uint64_t *id, struct vms_error *err)
{
    VMS_AUTO_CLOSE int lock = -1;
    if (!lock_for_change(store, &lock, err))
        return false;
    /* If the counter is lost, or falls behind in a power cut, the files still bound it. */
    if (!vms_store_read_number(store, VMS_LAST_ID_FILE, 0) && !vms_store_reconcile(store, false, err))
        return false;
    *id = vms_store_read_number(store, VMS_LAST_ID_FILE, 0) + 1;
    return vms_store_write_number(store, VMS_LAST_ID_FILE, *id, false, err);
}

bool vms_store_last_sequence(struct vms_store *store, const char *owner, const char *name, uint64_t *sequence,
                             struct vms_error *err)
{
    return vms_index_last_sequence(&store->index, owner, name, sequence, err);
}

static void remove_file(const struct vms_store *store, uint64_t id)
{
    VMS_AUTO_FREE char *path = vms_store_snapshot_path(store, id);
    unlink(path);
}

static bool move_into_place(struct vms_spool *spool, const char *path, struct vms_error *err)
{
    if (rename(spool->path, path) != 0)
        return vms_fail_errno(err, "write", path);
    free(spool->path);
    spool->path = NULL;
    vms_sync_parent(path);
    return true;
}

/* The files count, and the index is only a cache. A crash between the steps leaves only whole files, which recovery
 * lists. */
bool vms_store_commit(struct vms_store *store, struct vms_spool *spool, const struct vms_store_entry *entry,
                      struct vms_error *err)
{
    VMS_AUTO_CLOSE int lock = -1;
    if (!lock_for_change(store, &lock, err))
        return false;
    const Vms__Header *header = entry->summary->header;
    VMS_AUTO_FREE char *path = vms_store_snapshot_path(store, header->id);
    VMS_AUTO_VEC vms_ids dropped = {0};
    bool placed = vms_index_begin(&store->index, err) &&
                  vms_store_evict(store, header, spool->writer.size, &dropped, err) &&
                  vms_index_insert(&store->index, entry, spool->writer.size, err) && move_into_place(spool, path, err);
    if (!vms_index_end(&store->index, placed, err)) {
        unlink(path);
        return false;
    }
    VMS_EACH(id, &dropped) {
        remove_file(store, *id);
    }
    return true;
}

bool vms_store_list(struct vms_store *store, const Vms__ListStoredSnapshots *query, struct vms_store_page *page,
                    struct vms_error *err)
{
    return vms_index_list(&store->index, query, page, err);
}

void vms_store_page_deinit(struct vms_store_page *page)
{
    vms_vec_deinit(&page->snapshots);
    vms_arena_deinit(&page->arena);
}

bool vms_store_find(struct vms_store *store, uint64_t id, struct vms_store_page *page, struct vms_error *err)
{
    Vms__ListStoredSnapshots query = VMS__LIST_STORED_SNAPSHOTS__INIT;
    VMS_SET(&query, id, id);
    return vms_store_list(store, &query, page, err) && (page->snapshots.count || vms_store_fail_not_found(id, err));
}

bool vms_store_delete(struct vms_store *store, uint64_t id, struct vms_error *err)
{
    VMS_AUTO_CLOSE int lock = -1;
    if (!lock_for_change(store, &lock, err))
        return false;
    /* This file may be what bounds the counter. */
    if (!vms_store_write_number(store, VMS_LAST_ID_FILE, VMS_MAX(id, vms_store_read_number(store, VMS_LAST_ID_FILE, 0)),
                                true, err))
        return false;
    /* The file goes first: on a full disk, that is what makes room for the index's journal. */
    VMS_AUTO_FREE char *path = vms_store_snapshot_path(store, id);
    if (unlink(path) != 0 && errno != ENOENT)
        return vms_fail_errno(err, "delete", path);
    return vms_index_remove(&store->index, id, err);
}
