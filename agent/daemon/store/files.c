/* The store's files other than its index and spools: the lock, the snapshots, the quota and the last id. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "agent/daemon/store/internal.h"
#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/text.h"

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
uint64_t vms_store_read_number(const struct vms_store *store, const char *name, uint64_t if_absent)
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
bool vms_store_write_number(const struct vms_store *store, const char *name, uint64_t number, bool durably,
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

bool vms_store_reserve_ids(const struct vms_store *store, uint64_t highest, struct vms_error *err)
{
    return highest <= vms_store_read_number(store, VMS_LAST_ID_FILE, 0) ||
           vms_store_write_number(store, VMS_LAST_ID_FILE, highest, true, err);
}

bool vms_store_fail_not_found(uint64_t id, struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_SNAPSHOT_NOT_FOUND, "`vmclient list` shows what is stored",
                    "no stored snapshot has the id %" PRIu64, id);
}

bool vms_store_open_file(struct vms_store *store, uint64_t id, struct vms_file *file, struct vms_error *err)
{
    VMS_AUTO_FREE char *path = vms_store_snapshot_path(store, id);
    VMS_AUTO_FREE char *name = vms_format("stored snapshot %" PRIu64, id);
    VMS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? vms_store_fail_not_found(id, err) : vms_fail_errno(err, "open", name);
    return vms_file_open_fd(file, fd, name, err);
}
