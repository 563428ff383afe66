/* Symbols from a path that a person names. */
#pragma once

#include "common/symbols/symbols.h"

/* `path` is an ELF or Mach-O file, with or without debug information, a .dSYM bundle, or a folder that holds such files
 * at any depth. Of several with that build id, the most informative is used. On failure the code is
 * VMS_ERR_NO_MATCH if there are only files of other builds, and VMS_ERR_INVALID if there is no such file at all. */
bool vms_symbols_search(const char *path, const struct vms_build_id *build_id, struct vms_symbols **out,
                        struct vms_error *err);
