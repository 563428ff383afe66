/* The exporter's password, and its check by HTTP basic authentication. */
#pragma once

#include "common/base/error.h"

/* The path of the one in the state folder, which is made on first use. NULL on failure; the caller frees it. */
char *vms_password_own_file(const char *state_folder, struct vms_error *err);
/* The file's one line, without the blanks around it, as Prometheus reads it. NULL on failure; the caller frees it. */
char *vms_password_read(const char *path, struct vms_error *err);
/* `authorization` is the request's header, or NULL. Any user name will do. */
bool vms_password_matches(const char *password, const char *authorization);
