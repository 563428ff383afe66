/* The rows of `growth`, a run at a time. */
#pragma once

#include "viewer/analysis/growth/growth.h"
#include "viewer/print/groups.h"

void vms_print_run(const struct vms_growth_run *run, struct vms_wrappers *wrappers, struct vms_group_limits limits);
/* `number` counts the runs from 0, oldest first. */
void vms_print_run_json(const struct vms_growth_run *run, size_t number, uint64_t most_rows);
