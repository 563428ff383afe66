/* Values at the top level of a property list, in XML or binary form. The bytes are untrusted. */
#pragma once

#include "common/base/buffer.h"

/* NULL if the key is absent or its value is no string. The caller frees it. */
char *vms_plist_text(struct vms_buffer *plist, const char *key);
/* XML only, which is how a signature holds its entitlements. */
bool vms_plist_is_true(struct vms_buffer *plist, const char *key);
