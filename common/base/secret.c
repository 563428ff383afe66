#include "common/base/secret.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"

bool vms_secret_create_if_absent(const char *state_folder, const char *path, vms_secret_maker *make,
                                 struct vms_error *err)
{
    if (access(path, F_OK) == 0)
        return true;
    VMS_AUTO_FREE char *lock_path = vms_format("%s/lock", state_folder);
    VMS_AUTO_CLOSE int lock = -1;
    return vms_make_folders(state_folder, err) && vms_lock_file(lock_path, &lock, err) &&
           (access(path, F_OK) == 0 || make(path, err));
}

void vms_secret_warn_if_exposed(const char *what, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && (status.st_mode & (S_IRWXG | S_IRWXO)))
        fprintf(stderr, "warning: other users may read %s %s; run chmod 600 on it\n", what, path);
}
