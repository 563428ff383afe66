/* The rows of `growth`, a run at a time. */
#pragma once

#include "viewer/analysis/growth/growth.h"
#include "viewer/print/groups.h"

/* `series` names the series for a hint about its newest run, and is NULL for the others. */
void vms_print_run(const struct vms_growth_run *run, const char *series, struct vms_wrappers *wrappers,
                   struct vms_group_limits limits);
/* `number` counts the runs from 0, oldest first. */
void vms_print_run_json(const struct vms_growth_run *run, const char *series, size_t number, uint64_t most_rows);
