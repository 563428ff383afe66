/* What the report's overview says of a snapshot. It leaves out the arguments, which may hold secrets. */
#pragma once

#include <jansson.h>

#include "viewer/model/model.h"

/* The row of `show --json`, and more. The caller releases it. */
json_t *vms_report_summary(const struct vms_model *model);
