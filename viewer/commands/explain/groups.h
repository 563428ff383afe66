/* What the commands with --by share. */
#pragma once

#include "viewer/commands/client.h"
#include "viewer/print/groups.h"

/* --by, which may be any grouping up to `last`. The default is by stack. */
bool vms_parse_group_by(const struct vms_args *args, enum vms_group_by last, enum vms_group_by *by,
                        struct vms_error *err);
/* --limit and --depth, or what suits the grouping and the terminal. */
bool vms_parse_group_limits(const struct vms_client *client, enum vms_group_by by, struct vms_group_limits *limits,
                            struct vms_error *err);
/* Fails because the snapshot cannot be summed that way. */
bool vms_fail_unsuited(const struct vms_series *series, const struct vms_model *model, enum vms_group_by by,
                       struct vms_error *err);
