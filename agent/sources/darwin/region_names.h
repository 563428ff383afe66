/* The words that vmmap has for a region. They change between releases, so the tag travels too. */
#pragma once

#include "agent/platform/darwin/vm_map.h"
#include "common/base/units.h"

/* For memory that is in no image's segment. */
struct vms_label vms_region_type(const struct vms_map_entry *entry);
struct vms_label vms_protection_label(uint32_t protection);
/* NULL for a mode that is not known. */
const char *vms_sharing_name(uint32_t sharing);
