#include "agent/platform/darwin/private_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/units.h"

enum { MOST_REMOVALS = 3, OPEN_FOLDERS = 4 };

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

/* A tool that is being killed may still add a file. */
static void remove_tree(const void *path)
{
    for (int i = 0; i < MOST_REMOVALS && access(path, F_OK) == 0; i++)
        nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

bool vms_private_folder_create(struct vms_private_folder *folder, struct vms_error *err)
{
    vms_private_folder_remove(folder);
    /* Not in $TMPDIR, which is closed to a worker that has changed its user. */
    struct vms_private_folder created = {.path = "/tmp/vmsnap-tool-XXXXXX"};
    if (!mkdtemp(created.path))
        return vms_fail_errno(err, "create a folder in", "/tmp");
    *folder = created;
    if (vms_guard_start(&folder->guard, remove_tree, folder->path, err))
        return true;
    vms_private_folder_remove(folder);
    return false;
}

void vms_private_folder_remove(struct vms_private_folder *folder)
{
    if (*folder->path)
        remove_tree(folder->path);
    vms_child_kill(&folder->guard);
    *folder = (struct vms_private_folder){0};
}

uint64_t vms_private_folder_size(const struct vms_private_folder *folder)
{
    DIR *entries = opendir(folder->path);
    if (!entries)
        return 0;
    uint64_t size = 0;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        struct stat status;
        if (fstatat(dirfd(entries), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode))
            size = vms_add(size, (uint64_t)status.st_size);
    }
    closedir(entries);
    return size;
}
