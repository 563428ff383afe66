/* Folded stacks, as flame graph tools read them: "main;load;grow 4096". */
#pragma once

#include "viewer/export/output.h"
#include "viewer/model/model.h"

enum vms_measure { VMS_MEASURE_HEAP, VMS_MEASURE_BLOCKS, VMS_MEASURE_MAPPINGS, VMS_MEASURE_SAMPLES };

/* The measure must be known for every amount. */
bool vms_folded_write(const struct vms_model *model, enum vms_measure measure, struct vms_export_output *out,
                      struct vms_error *err);
