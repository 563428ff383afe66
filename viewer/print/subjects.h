/* What the rows of `diff` and `growth` have in common. */
#pragma once

#include "common/base/units.h"
#include "viewer/analysis/growth/tally.h"
#include "viewer/output/json.h"
#include "viewer/output/table.h"
#include "viewer/print/stacks.h"

/* As --by spells it, "region" included; NULL past the last. */
const char *vms_subject_noun(enum vms_group_by by);
const char *vms_subject_title(enum vms_group_by by);
/* Appends a short unescaped name: for a stack, that of its call site. */
void vms_subject_name(const struct vms_subject *subject, struct vms_wrappers *wrappers, struct vms_buffer *out);
/* The last cell of a row, and for a stack further rows up to `depth` frames. */
void vms_table_subject(struct vms_table *table, const struct vms_subject *subject, struct vms_wrappers *wrappers,
                       uint64_t depth);
/* Adds "by", "kind", and "frames" or "key" to the row, then prints and releases it. */
void vms_json_print_subject(json_t *row, const struct vms_subject *subject, struct vms_json_frames *frames);

/* "+1.5 MiB", "-12 B", "0 B"; an estimate starts with "~". */
struct vms_label vms_signed_size_label(int64_t bytes, bool estimated);
/* The same with its error bar, if it has a variance. */
struct vms_label vms_change_label(int64_t bytes, double variance);
struct vms_label vms_signed_count_label(int64_t count);
