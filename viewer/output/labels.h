/* Short texts for people, beyond those of units.h. Unknown is "?". */
#pragma once

#include "common/base/units.h"
#include "snapshot.pb-c.h"
#include "viewer/output/terminal.h"

/* Marks a row of raw mappings: in a column of its own, or before its name. */
#define VMS_MAPPING_TAG "[mmap]"
#define VMS_MAPPING_MARK VMS_MAPPING_TAG " "

struct vms_label vms_id_label(uint64_t id);
struct vms_label vms_address_label(uint64_t address);
/* "pid 7", or with a role "renderer, pid 7". */
struct vms_label vms_pid_label(uint64_t pid, const char *role);
struct vms_label vms_local_time_label(uint64_t ns, bool with_zone);
/* "1 block", "12,345 blocks" */
struct vms_label vms_quantity_label(uint64_t count, const char *noun);
/* Half the width of the 95% interval of an estimate with this variance. */
uint64_t vms_margin(double variance);
/* "~12 MiB ±1.5 MiB"; a plain size if the variance is 0. */
struct vms_label vms_estimate_label(uint64_t bytes, double variance);
/* Puts "~" before an estimate that has no room for its margin. */
struct vms_label vms_marked_label(struct vms_label label, bool estimated);
/* The ending that `noun` takes after `count`. */
const char *vms_plural(uint64_t count, const char *noun);
/* What goes before the item at `index` in "a, b or c". */
const char *vms_choice_separator(size_t index, bool is_last);
const char *vms_or(const char *text, const char *otherwise);

enum vms_style vms_category_style(Vms__Category category);
