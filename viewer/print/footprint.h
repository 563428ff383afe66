/* A footprint's parts and its peak. What is unknown gives nothing or null. */
#pragma once

#include "viewer/analysis/space/footprint.h"
#include "viewer/output/json.h"

void vms_print_footprint_parts(const struct vms_model *model);
void vms_json_footprint_parts(json_t *row, const Vms__Summary *summary);

/* "peak 2.0 MiB", and what else it counts; empty if it is unknown. */
struct vms_label vms_peak_label(const Vms__Process *process);
/* Without a process, the peak is null. */
void vms_json_peak_footprint(json_t *row, const Vms__Process *process);

/* Says how little of the memory a search for leaks covers, or is NULL if it covers most. The caller frees it. */
char *vms_leak_coverage_note(const struct vms_model *model);
