#include "agent/daemon/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "agent/daemon/store/internal.h"
#include "agent/daemon/store/spool.h"
#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/text.h"

#define QUOTA_FILE "quota"
#define LAST_ID_FILE "last-id"

bool vms_store_lock(const struct vms_store *store, int *fd, struct vms_error *err)
{
    VMS_AUTO_FREE char *path = vms_format("%s/lock", store->folder);
    return vms_lock_file(path, fd, err);
}

char *vms_store_snapshot_path(const struct vms_store *store, uint64_t id)
{
    return vms_format("%s/%" PRIu64 ".vmsnap", store->snapshots_folder, id);
}

/* The two numbers that must outlive the index are each the text of a small file. */
static uint64_t read_number(const struct vms_store *store, const char *name, uint64_t if_absent)
{
    VMS_AUTO_FREE char *path = vms_format("%s/%s", store->folder, name);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer contents = {0};
    struct vms_error ignored = {0};
    if (!vms_read_file(path, 64, &contents, &ignored))
        return if_absent;
    char *text = vms_buffer_text(&contents);
    text[strcspn(text, " \r\n")] = '\0';
    uint64_t number;
    return vms_parse_u64(text, &number) ? number : if_absent;
}

/* In place and at one width, which needs no free space and cannot be left half done. Needs the lock. */
static bool write_number(const struct vms_store *store, const char *name, uint64_t number, bool durably,
                         struct vms_error *err)
{
    VMS_AUTO_FREE char *path = vms_format("%s/%s", store->folder, name);
    VMS_AUTO_FREE char *text = vms_format("%-20" PRIu64 "\n", number);
    VMS_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return vms_fail_errno(err, "write", path);
    return vms_write_all(fd, text, strlen(text), path, err) &&
           (!durably || vms_os_sync(fd) || vms_fail_errno(err, "write", path));
}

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
    store->quota = read_number(store, QUOTA_FILE, VMS_DEFAULT_QUOTA);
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
        (!vms_store_lock(store, &lock, err) || !write_number(store, QUOTA_FILE, quota, true, err)))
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

bool vms_store_reserve_ids(const struct vms_store *store, uint64_t highest, struct vms_error *err)
{
    return highest <= read_number(store, LAST_ID_FILE, 0) || write_number(store, LAST_ID_FILE, highest, true, err);
}

bool vms_store_new_id(struct vms_store *store, uint64_t *id, struct vms_error *err)
{
    VMS_AUTO_CLOSE int lock = -1;
    if (!lock_for_change(store, &lock, err))
        return false;
    /* If the counter is lost, or falls behind in a power cut, the files still bound it. */
    if (!read_number(store, LAST_ID_FILE, 0) && !vms_store_reconcile(store, false, err))
        return false;
    *id = read_number(store, LAST_ID_FILE, 0) + 1;
    return write_number(store, LAST_ID_FILE, *id, false, err);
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

/* The files are the expected figures. A crash between the steps leaves only whole files, which recovery lists. */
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

static bool fail_not_found(uint64_t id, struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_SNAPSHOT_NOT_FOUND, "`vmclient list` shows what is stored",
                    "no stored snapshot has the id %" PRIu64, id);
}

bool vms_store_find(struct vms_store *store, uint64_t id, struct vms_store_page *page, struct vms_error *err)
{
    Vms__ListStoredSnapshots query = VMS__LIST_STORED_SNAPSHOTS__INIT;
    VMS_SET(&query, id, id);
    return vms_store_list(store, &query, page, err) && (page->snapshots.count || fail_not_found(id, err));
}

bool vms_store_open_file(struct vms_store *store, uint64_t id, struct vms_file *file, struct vms_error *err)
{
    VMS_AUTO_FREE char *path = vms_store_snapshot_path(store, id);
    VMS_AUTO_FREE char *name = vms_format("stored snapshot %" PRIu64, id);
    VMS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? fail_not_found(id, err) : vms_fail_errno(err, "open", name);
    return vms_file_open_fd(file, fd, name, err);
}

bool vms_store_delete(struct vms_store *store, uint64_t id, struct vms_error *err)
{
    VMS_AUTO_CLOSE int lock = -1;
    if (!lock_for_change(store, &lock, err))
        return false;
    /* This file may be what bounds the counter. */
    if (!write_number(store, LAST_ID_FILE, VMS_MAX(id, read_number(store, LAST_ID_FILE, 0)), true, err))
        return false;
    /* The file goes first: on a full disk, that is what makes room for the index's journal. */
    VMS_AUTO_FREE char *path = vms_store_snapshot_path(store, id);
    if (unlink(path) != 0 && errno != ENOENT)
        return vms_fail_errno(err, "delete", path);
    return vms_index_remove(&store->index, id, err);
}
