/* Files that hold a key or a password. */
#pragma once

#include "common/base/error.h"

/* Writes a new secret to `path`, with vms_replace_file. */
typedef bool vms_secret_maker(const char *path, struct vms_error *err);

/* Creates the state folder and the file in it, unless that is there. Two first runs at once end up with one secret. */
bool vms_secret_create_if_absent(const char *state_folder, const char *path, vms_secret_maker *make,
                                 struct vms_error *err);
/* On stderr. `what` is for the message, such as "the private key". */
void vms_secret_warn_if_exposed(const char *what, const char *path);
