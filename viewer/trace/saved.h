/* Traces that `vmclient trace -o` saved. */
#pragma once

#include "viewer/analysis/space/access_steps.h"
#include "viewer/import/series.h"

/* False too if its first point cannot be read, which any other use of the series then reports. */
bool vms_series_is_trace(struct vms_series *series);
/* Reads the steps up to the last that the SNAP means. Both start zeroed; vms_access_steps_play then fills the state. */
bool vms_trace_load(struct vms_series *series, struct vms_access_steps *steps, struct vms_access_state *state,
                    struct vms_error *err);
