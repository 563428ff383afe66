/* The rows of `diff`. */
#pragma once

#include "viewer/analysis/growth/diff.h"
#include "viewer/print/groups.h"

/* A limit keeps the largest changes in either direction. */
void vms_print_changes(const struct vms_diff *diff, struct vms_group_limits limits);
void vms_print_changes_json(const struct vms_diff *diff, uint64_t most_rows);
/* "LABEL: 1.0 MiB -> 3.0 MiB (+2.0 MiB)", if both are known. */
void vms_print_change_of(const char *label, struct vms_diff_sum sum, bool estimated);
