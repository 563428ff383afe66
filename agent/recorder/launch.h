/* Starting a program under the recorder. The steps are separate, so that a caller can fork between them. */
#pragma once

#include "common/base/error.h"

/* Finds the program as a shell would, and checks that it can be recorded. The caller frees *path. */
bool vms_launch_find(const char *program, char **path, struct vms_error *err);
/* Becomes the program, so it returns only on failure. A keeper must have been started. */
bool vms_launch_exec(const char *path, const char *const *argv, bool follow_exec, struct vms_error *err);

/* For each system's own part. */

/* The installed library of that name. The caller frees *path. */
bool vms_launch_find_library(const char *name, char **path, struct vms_error *err);
/* Puts the value first in an environment variable's list. */
bool vms_launch_prepend(const char *variable, const char *value, struct vms_error *err);
