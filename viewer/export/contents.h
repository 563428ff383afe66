/* The contents of blocks as a folder with a file for each, named by its address. The folder gets its name only when it
 * is whole. */
#pragma once

#include "viewer/model/model.h"

struct vms_contents_folder {
    struct vms_block_visitor visitor;
    uint64_t files, bytes;

    char *path, *temporary_path;
    bool by_process;
    int fd; /* of the block being written */
};
#define VMS_CONTENTS_FOLDER_INIT ((struct vms_contents_folder){.fd = -1})

/* `path` must be new or an empty folder. With `by_process`, each process gets a folder inside, named by its pid. */
bool vms_contents_folder_open(struct vms_contents_folder *folder, const char *path, bool by_process,
                              struct vms_error *err);
bool vms_contents_folder_commit(struct vms_contents_folder *folder, struct vms_error *err);
/* Removes the folder unless it was committed, and then lets a signal that came meanwhile end the program. */
void vms_contents_folder_deinit(struct vms_contents_folder *folder);
