/* What `diff` and `growth` share. */
#pragma once

#include "viewer/commands/client.h"
#include "viewer/print/groups.h"
#include "viewer/print/missing.h"

/* --by, with "region". Leaves *by alone if it is absent. */
bool vms_parse_comparison(const struct vms_args *args, enum vms_group_by *by, struct vms_error *err);
/* --limit and --depth, or what suits the grouping and the terminal. */
bool vms_comparison_limits(const struct vms_client *client, enum vms_group_by by, struct vms_group_limits *limits,
                           struct vms_error *err);
/* Prints what either snapshot lacks, where that could pass for a change or hide one. */
void vms_print_gaps(const Vms__Summary *first, const Vms__Summary *last, enum vms_group_by by,
                    struct vms_nameless *nameless);
/* Fails because the snapshot cannot be summed that way. */
bool vms_fail_unsuited(const struct vms_series *series, const struct vms_model *model, enum vms_group_by by,
                       struct vms_error *err);
