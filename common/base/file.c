#include "common/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/os.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/user.h"

/* macOS refuses a transfer of more than INT_MAX bytes, where Linux shortens it. */
#define LONGEST_TRANSFER ((size_t)1 << 30)

void vms_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

bool vms_write_all(int fd, const void *data, size_t size, const char *name, struct vms_error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, VMS_MIN(size - done, LONGEST_TRANSFER));
        if (written < 0 && errno != EINTR)
            return vms_fail_errno(err, "write", name);
        done += (size_t)VMS_MAX(written, 0);
    }
    return true;
}

ssize_t vms_read_at(int fd, void *data, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(fd, (char *)data + done, VMS_MIN(size - done, LONGEST_TRANSFER), (off_t)(offset + done));
        if (got < 0 && errno != EINTR)
            return -1;
        if (got == 0)
            break;
        done += (size_t)VMS_MAX(got, 0);
    }
    return (ssize_t)done;
}

bool vms_copy_file(int from, int to, const char *name, struct vms_error *err)
{
    enum { CHUNK_SIZE = 64 << 10 };
    VMS_AUTO_FREE char *chunk = vms_alloc(1, CHUNK_SIZE);
    for (uint64_t offset = 0;; offset += CHUNK_SIZE) {
        ssize_t got = vms_read_at(from, chunk, CHUNK_SIZE, offset);
        if (got < 0)
            return vms_fail_errno(err, "copy into", name);
        if (!vms_write_all(to, chunk, (size_t)got, name, err))
            return false;
        if (got < CHUNK_SIZE)
            return true;
    }
}

bool vms_read_file(const char *path, size_t limit, struct vms_buffer *out, struct vms_error *err)
{
    VMS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return vms_fail_errno(err, "open", path);
    for (size_t total = 0; total <= limit;) {
        char chunk[16384];
        ssize_t got = read(fd, chunk, sizeof chunk);
        if (got == 0)
            return true;
        if (got < 0 && errno != EINTR)
            return vms_fail_errno(err, "read", path);
        vms_buffer_append(out, chunk, (size_t)VMS_MAX(got, 0));
        total += (size_t)VMS_MAX(got, 0);
    }
    return vms_fail(err, VMS_ERR_INVALID, "check that it is the right file", "%s is larger than %s", path,
                    vms_size_label(limit).text);
}

static bool make_folder(const char *path, struct vms_error *err)
{
    struct stat status;
    if (stat(path, &status) == 0 || mkdir(path, 0700) == 0 || errno == EEXIST)
        return true;
    bool is_full = errno == ENOSPC || errno == EDQUOT;
    vms_fail_errno(err, "create", path);
    return !is_full && vms_hint(err, "vmsnap keeps its keys and snapshots there; set VMSNAP_HOME, or vmagent's "
                                     "--state, to a folder that you may write");
}

bool vms_make_folders(const char *path, struct vms_error *err)
{
    VMS_AUTO_FREE char *prefix = vms_strdup(path);
    for (char *slash = strchr(prefix + (*prefix == '/'), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!make_folder(prefix, err))
            return false;
        *slash = '/';
    }
    return make_folder(path, err);
}

void vms_sync_parent(const char *path)
{
    VMS_AUTO_FREE char *folder = vms_format("%.*s.", (int)(vms_basename(path) - path), path);
    VMS_AUTO_CLOSE int fd = open(folder, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        (void)vms_os_sync(fd);
}

bool vms_lock_file(const char *path, int *fd, struct vms_error *err)
{
    *fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (*fd < 0)
        return vms_fail_errno(err, "open", path);
    while (flock(*fd, LOCK_EX) != 0) {
        if (errno != EINTR) {
            vms_close(fd);
            return vms_fail_errno(err, "lock", path);
        }
    }
    return true;
}

char *vms_default_state_folder(void)
{
    const char *chosen = getenv("VMSNAP_HOME");
    if (chosen && *chosen)
        return vms_strdup(chosen);
    if (geteuid() == 0)
        return vms_strdup(vms_os_system_state_folder);
    const char *home = getenv("HOME");
    return vms_os_user_state_folder(home && *home ? home : vms_user_of(geteuid()).home);
}

#define TEMPORARY_PREFIX ".vmsnap-partial-"

/* A temporary file is locked for as long as its writer lives. */
void vms_remove_abandoned_files(const char *folder)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (!vms_starts_with(entry->d_name, TEMPORARY_PREFIX))
            continue;
        VMS_AUTO_CLOSE int fd = openat(dirfd(entries), entry->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        struct stat status;
        if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
            flock(fd, LOCK_EX | LOCK_NB) == 0)
            unlinkat(dirfd(entries), entry->d_name, 0);
    }
    closedir(entries);
}

static bool create_temporary(struct vms_new_file *file, const char *name, struct vms_error *err)
{
    int folder_length = (int)(vms_basename(file->path) - file->path);
    VMS_AUTO_FREE char *folder = vms_format("%.*s.", folder_length, file->path);
    vms_remove_abandoned_files(folder);
    for (;;) {
        VMS_AUTO_FREE char *temporary = vms_format("%.*s" TEMPORARY_PREFIX "XXXXXX", folder_length, file->path);
        file->fd = mkostemp(temporary, O_CLOEXEC);
        if (file->fd < 0)
            return vms_fail_errno(err, "create", name);
        /* Until it is locked, another writer may take it for abandoned. */
        struct stat status;
        if (flock(file->fd, LOCK_EX) != 0 || fstat(file->fd, &status) != 0 || status.st_nlink) {
            file->temporary_path = vms_strdup(temporary);
            return true;
        }
        vms_close(&file->fd);
    }
}

bool vms_new_file_open(struct vms_new_file *file, const char *path, struct vms_error *err)
{
    *file = VMS_NEW_FILE_INIT;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    /* Renaming over a device or a link would replace it. */
    if (exists && !S_ISREG(status.st_mode)) {
        file->path = vms_strdup(path);
        file->fd = open(path, O_WRONLY | O_CLOEXEC);
        return file->fd >= 0 || vms_fail_errno(err, "write", path);
    }
    struct stat link_status;
    if (exists && lstat(path, &link_status) == 0 && S_ISLNK(link_status.st_mode))
        file->path = realpath(path, NULL);
    if (!file->path)
        file->path = vms_strdup(path);
    return create_temporary(file, path, err);
}

bool vms_new_file_commit(struct vms_new_file *file, struct vms_error *err)
{
    if (!file->temporary_path)
        return true;
    if (!vms_os_sync(file->fd) || rename(file->temporary_path, file->path) != 0)
        return vms_fail_errno(err, "write", file->path);
    free(file->temporary_path);
    file->temporary_path = NULL;
    vms_sync_parent(file->path);
    return true;
}

void vms_new_file_deinit(struct vms_new_file *file)
{
    vms_close(&file->fd);
    if (file->temporary_path)
        unlink(file->temporary_path);
    free(file->temporary_path);
    free(file->path);
    *file = VMS_NEW_FILE_INIT;
}

bool vms_replace_file(const char *path, const void *data, size_t size, struct vms_error *err)
{
    VMS_SCOPED(vms_new_file_deinit) struct vms_new_file file = VMS_NEW_FILE_INIT;
    return vms_new_file_open(&file, path, err) && vms_write_all(file.fd, data, size, path, err) &&
           vms_new_file_commit(&file, err);
}
