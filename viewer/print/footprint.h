/* What a footprint is made of, with the rest that nothing explains, and its peak. What is unknown gives nothing or
 * null. */
#pragma once

#include "viewer/model/model.h"
#include "viewer/output/json.h"

enum { VMS_FOOTPRINT_PARTS = 8 };

struct vms_footprint_part {
    const char *title;
    Vms__Category category;
    uint64_t size, whole;
    double variance;
};

/* Fills `parts` with those worth a row, and returns how many there are. */
size_t vms_footprint_parts(const Vms__Summary *summary, struct vms_footprint_part parts[VMS_FOOTPRINT_PARTS]);
void vms_print_footprint_parts(const struct vms_model *model);
void vms_json_footprint_parts(json_t *row, const Vms__Summary *summary);

/* "peak 2.0 MiB", and what else it counts; empty if it is unknown. */
struct vms_label vms_peak_label(const Vms__Process *process);
/* Without a process, the peak is null. */
void vms_json_peak_footprint(json_t *row, const Vms__Process *process);

/* Says how little of the memory a search for leaks covers, or is NULL if it covers most. The caller frees it. */
char *vms_leak_coverage_note(const struct vms_model *model);
