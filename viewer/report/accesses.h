/* A saved trace, for the report's map: every access by address, so that a range can be painted as of any time. */
#pragma once

#include "viewer/import/series.h"
#include "viewer/report/space.h"

/* Merges steps to stay near `most_rows`, and gives the number that are left in *merged_to; 0 if it did not. */
bool vms_report_add_accesses(struct vms_report_space *space, struct vms_series *series, size_t most_rows,
                             struct vms_pack *pack, json_t *manifest, size_t *merged_to, struct vms_error *err);
