/* Starting a program under the recorder. The steps are separate, so that a caller can fork between them. */
#pragma once

#include "common/base/error.h"
#include "common/base/vec.h"

struct vms_launch {
    char *path;
    VMS_VEC(const char *) argv; /* ends with NULL */
    bool follow_exec;           /* see vms_recorder_preload */
    struct vms_error doubt;     /* has a message if the recorder may not work in this program */
};

/* Finds the program, which is the first word, as a shell would or inside an app's bundle, and checks that it can be
 * recorded. Borrows the words. */
bool vms_launch_init(struct vms_launch *launch, const char *const *words, size_t count, struct vms_error *err);
void vms_launch_deinit(struct vms_launch *launch);
/* Becomes the program, so it returns only on failure. A keeper must have been started. */
bool vms_launch_exec(const struct vms_launch *launch, struct vms_error *err);

/* The path that an app's bundle gives for its program, or NULL if the folder is no bundle. The caller frees it. */
char *vms_launch_bundle_executable(const char *folder);

/* For each system's own part. */

/* The installed library of that name. The caller frees *path. */
bool vms_launch_find_library(const char *name, char **path, struct vms_error *err);
/* Puts the value first in an environment variable's list. */
bool vms_launch_prepend(const char *variable, const char *value, struct vms_error *err);
