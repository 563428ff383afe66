#include "agent/daemon/store/spool.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/daemon/store/internal.h"
#include "common/base/file.h"
#include "common/base/os.h"

#define SPOOL_NAME "the agent's store"

/* Returns the size of those in use. */
static uint64_t scan_spools(const struct vms_store *store, bool remove_abandoned)
{
    DIR *folder = opendir(store->spool_folder);
    if (!folder)
        return 0;
    uint64_t bytes = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        VMS_AUTO_CLOSE int fd = openat(dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        struct stat status;
        if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        if (flock(fd, LOCK_SH | LOCK_NB) != 0)
            bytes += (uint64_t)status.st_size;
        else if (remove_abandoned)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
    return bytes;
}

uint64_t vms_store_spooled_bytes(const struct vms_store *store)
{
    return scan_spools(store, false);
}

void vms_store_remove_abandoned_spools(const struct vms_store *store)
{
    scan_spools(store, true);
}

/* Unnamed snapshots expire only at the commit, so that a snapshot which never fits costs nobody theirs. */
static bool put(struct vms_record_sink *sink, const struct vms_record *record, struct vms_error *err)
{
    struct vms_spool *spool = (struct vms_spool *)sink;
    if (spool->from_program && !vms_store_check_programs_share(spool->store, spool->writer.size + record->size, err))
        return false;
    struct vms_index_usage usage = {0};
    if (spool->will_be_stored && !vms_index_usage(&spool->store->index, &usage, err))
        return false;
    uint64_t named_bytes = usage.bytes - usage.expirable_bytes;
    if (named_bytes + vms_store_spooled_bytes(spool->store) + record->size > spool->store->quota)
        return vms_store_fail_full(spool->store, named_bytes, err);
    return spool->writer.sink.put(&spool->writer.sink, record, err);
}

bool vms_spool_open(struct vms_spool *spool, struct vms_store *store, bool will_be_stored, struct vms_error *err)
{
    *spool = (struct vms_spool){.sink = {put}, .store = store, .will_be_stored = will_be_stored, .fd = -1};
    /* Under the store's lock, or it would look abandoned until it has its own. */
    VMS_AUTO_CLOSE int lock = -1;
    if (!vms_store_lock(store, &lock, err))
        return false;
    vms_store_remove_abandoned_spools(store);
    VMS_AUTO_FREE char *path = vms_format("%s/spool-XXXXXX", store->spool_folder);
    spool->fd = mkostemp(path, O_CLOEXEC);
    if (spool->fd < 0)
        return vms_fail_errno(err, "create a file in", store->spool_folder);
    spool->path = vms_strdup(path);
    vms_file_writer_init(&spool->writer, spool->fd, SPOOL_NAME);
    return flock(spool->fd, LOCK_EX) == 0 || vms_fail_errno(err, "lock", path);
}

bool vms_spool_finish(struct vms_spool *spool, struct vms_error *err)
{
    return vms_file_writer_finish(&spool->writer, err) &&
           (!spool->will_be_stored || vms_os_sync(spool->fd) || vms_fail_errno(err, "write", SPOOL_NAME));
}

void vms_spool_deinit(struct vms_spool *spool)
{
    if (spool->path)
        unlink(spool->path);
    free(spool->path);
    vms_close(&spool->fd);
    vms_file_writer_deinit(&spool->writer);
    *spool = VMS_SPOOL_INIT;
}
