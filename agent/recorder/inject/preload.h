/* What every system needs to have its loader preload the library. */
#pragma once

#include "common/base/error.h"

/* The installed library of that name. The caller frees *path. */
bool vms_preload_find_library(const char *name, char **path, struct vms_error *err);
/* Puts the value first in an environment variable's list. */
bool vms_preload_prepend(const char *variable, const char *value, struct vms_error *err);
