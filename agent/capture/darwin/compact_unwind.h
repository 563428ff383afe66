/* An image's __unwind_info, laid out as in mach-o/compact_unwind_encoding.h. */
#pragma once

#include "common/symbols/reader.h"

/* The encoding of the function at this offset from the image's start, which is 0 for one that the table does not
 * describe. False if there is no table, or it is damaged. */
bool vms_compact_unwind_find(const struct vms_reader *table, uint32_t offset, uint32_t *encoding);
