/* Files and descriptors. `name` arguments are for messages. Every descriptor opened here is close-on-exec. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/base/memory.h"

/* Closes *fd unless it is -1, and sets it to -1. Keeps errno. */
void vms_close(int *fd);
#define VMS_AUTO_CLOSE VMS_SCOPED(vms_close)

bool vms_write_all(int fd, const void *data, size_t size, const char *name, struct vms_error *err);
/* Reads `size` bytes, or fewer at the end of the file; -1 with errno on failure. */
ssize_t vms_read_at(int fd, void *data, size_t size, uint64_t offset);
/* Writes all of a file that can seek, from its start. `name` is that of the copy. */
bool vms_copy_file(int from, int to, const char *name, struct vms_error *err);
/* Appends the whole file, and refuses one of more than `limit` bytes. */
bool vms_read_file(const char *path, size_t limit, struct vms_buffer *out, struct vms_error *err);
/* Creates the folder and its parents, for their owner alone. */
bool vms_make_folders(const char *path, struct vms_error *err);
/* Makes the creation or renaming of `path` survive a power cut, where its file system allows. */
void vms_sync_parent(const char *path);
/* Waits for an exclusive lock on the file, which it creates. Closing *fd releases the lock. */
bool vms_lock_file(const char *path, int *fd, struct vms_error *err);

/* $VMSNAP_HOME, else the system's folder for root and the user's data folder for others. The caller frees it. */
char *vms_default_state_folder(void);

/* A file, mode 0600, that appears under its name only when it is whole. A device or pipe is written in place. */
struct vms_new_file {
    int fd;
    char *path, *temporary_path;
};
#define VMS_NEW_FILE_INIT ((struct vms_new_file){.fd = -1})

bool vms_new_file_open(struct vms_new_file *file, const char *path, struct vms_error *err);
bool vms_new_file_commit(struct vms_new_file *file, struct vms_error *err);
/* Removes the file unless it was committed. */
void vms_new_file_deinit(struct vms_new_file *file);
/* Removes those that a killed process of this user left. Opening a new file does that for its folder. */
void vms_remove_abandoned_files(const char *folder);
bool vms_replace_file(const char *path, const void *data, size_t size, struct vms_error *err);
