/* What a footprint is made of, with the rest that nothing explains. Without the parts, these give nothing and null. */
#pragma once

#include "viewer/output/json.h"

void vms_print_footprint_parts(const Vms__Summary *summary);
void vms_json_footprint_parts(json_t *row, const Vms__Summary *summary);
