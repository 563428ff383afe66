/* The call sites that a failed budget names. A snapshot knows only what is live in it, so none is named for a peak that
 * has passed, or for a footprint that lies elsewhere. */
#pragma once

#include "viewer/analysis/growth/diff.h"
#include "viewer/model/measure.h"

bool vms_scope_is_at_peak(const struct vms_model *scope);
/* These append "; largest ...: name (size), ...", or nothing. */
void vms_name_largest(const struct vms_model *scope, enum vms_metric metric, struct vms_wrappers *wrappers,
                      struct vms_buffer *out);
void vms_name_rises(const struct vms_model *before, const struct vms_model *after, enum vms_metric metric,
                    const struct vms_diff *diff, struct vms_buffer *out);
