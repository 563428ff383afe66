/* A snapshot of a file that holds the memory that a process once had. */
#pragma once

#include "common/snapshot/builder.h"

struct vms_core {
    const char *path; /* absolute; it is read with our own rights, so it must be our own user who gave it */
    const Vms__Header *header;
    bool find_leaks;
    int fd; /* of that file */
};

/* From the header to the end. The header gets the file's time and system in place of ours. */
bool vms_capture_core(const struct vms_core *core, struct vms_builder *builder, struct vms_error *err);

/* Each system implements this, for the files of common/apple/memgraph.h. */
bool vms_platform_capture_memgraph(const struct vms_core *core, struct vms_builder *builder, struct vms_error *err);
