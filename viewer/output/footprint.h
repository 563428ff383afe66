/* What a footprint is made of, with the rest that nothing explains. Without the parts, these give nothing and null. */
#pragma once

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
void vms_print_footprint_parts(const Vms__Summary *summary);
void vms_json_footprint_parts(json_t *row, const Vms__Summary *summary);
