/* The rows of `top`. */
#pragma once

#include "viewer/analysis/heap/grouping.h"

struct vms_group_limits {
    uint64_t rows;
    uint64_t depth;   /* the frames shown of each stack */
    const char *hint; /* how to see the rows left out */
};

/* As --by spells it; NULL past the last. */
const char *vms_group_by_name(enum vms_group_by by);
void vms_print_groups(const struct vms_grouping *grouping, struct vms_group_limits limits);
void vms_print_groups_json(const struct vms_grouping *grouping, uint64_t most_rows);
