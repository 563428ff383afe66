/* The one interface between sources and consumers: every source writes elements to a sink, and every consumer is one.
 */
#pragma once

#include "common/base/message.h"
#include "snapshot.pb-c.h"

/* Make it the first member of the consumer's own struct. The element lasts only for the call. */
struct vms_sink {
    bool (*put)(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err);
};

/* Passes each element to both sinks. */
struct vms_tee {
    struct vms_sink sink;
    struct vms_sink *first, *second;
};

struct vms_sink *vms_tee_init(struct vms_tee *tee, struct vms_sink *first, struct vms_sink *second);

/* Batches are grouped by part, so that a reader can skip the bulky ones, and an agent withhold them. */
enum vms_part { VMS_PART_CORE, VMS_PART_BLOCKS, VMS_PART_CONTENTS, VMS_PART_PAGES, VMS_PART_ACCESSES };

/* Sets of parts. The core is never left out. */
#define VMS_PART_BIT(part) (UINT32_C(1) << (part))
#define VMS_ALL_PARTS UINT32_MAX
#define VMS_CORE_ONLY VMS_PART_BIT(VMS_PART_CORE)

bool vms_parts_include(uint32_t parts, unsigned part);
enum vms_part vms_element_part(const Vms__Element *element);

/* The bits of a byte in a Pages element. */
enum { VMS_PAGE_RESIDENT = 1, VMS_PAGE_SWAPPED = 2, VMS_PAGE_CHANGED = 4 };

/* "code", "heap" and so on; "other" for a category from a newer version. */
const char *vms_category_name(Vms__Category category);
