/* A snapshot as a gzipped pprof profile. */
#pragma once

#include "viewer/model/model.h"

/* Appends the whole profile to `out`, with a sample for each total. It needs only the snapshot's core.
 * The profile has the present time, since scrapers add up whatever has the same one. */
bool vms_pprof_serve(const struct vms_model *model, struct vms_buffer *out, struct vms_error *err);
