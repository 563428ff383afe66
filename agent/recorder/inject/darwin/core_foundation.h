/* What CoreFoundation reads for us: an app's bundle, and the entitlements in a signature. */
#pragma once

#include "common/base/buffer.h"

/* The absolute path of a bundle's program, or NULL if it has none. The caller frees it. */
char *vms_bundle_executable(const char *folder);
/* Whether the property list is a dictionary in which that key is true. */
bool vms_entitlement_is_granted(const struct vms_buffer *entitlements, const char *name);
