/* Short texts for people, beyond those of units.h. Unknown is "?". */
#pragma once

#include "common/base/units.h"
#include "snapshot.pb-c.h"
#include "viewer/output/terminal.h"

struct vms_label vms_id_label(uint64_t id);
struct vms_label vms_address_label(uint64_t address);
struct vms_label vms_local_time_label(uint64_t ns, bool with_zone);
/* "1 block", "12,345 blocks" */
struct vms_label vms_quantity_label(uint64_t count, const char *noun);
/* The ending that `noun` takes after `count`. */
const char *vms_plural(uint64_t count, const char *noun);
const char *vms_or(const char *text, const char *otherwise);

enum vms_style vms_category_style(Vms__Category category);
