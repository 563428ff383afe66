/* Reads the snapshots of a series as models, and reports what they lack. */
#pragma once

#include "viewer/import/series.h"
#include "viewer/model/model.h"

/* Reads one point into a model that the caller releases either way. Blocks are read only for a visitor of them. */
bool vms_read_model(struct vms_series *series, size_t index, struct vms_block_visitor *visitor, struct vms_model *model,
                    struct vms_error *err);
/* Gives the consumer every point that the SNAP means, oldest first. It skips those that a watch thins away meanwhile.
 */
bool vms_read_each_model(struct vms_series *series, struct vms_model_consumer *consumer, struct vms_error *err);

/* Fails because the snapshot lacks `what`, in its own words if it has any about that. Without a
 * `fallback_hint`, the hint is to record the program. */
bool vms_fail_missing(const struct vms_series *series, const struct vms_model *model, const char *what,
                      const char *fallback_hint, struct vms_error *err);
/* Fails unless some process has a heap, and remarks on those that have none. */
bool vms_require_heap(const struct vms_series *series, const struct vms_model *model, struct vms_error *err);
/* The same, for a view that lists raw mappings too, and so can do with them alone. */
bool vms_require_heap_or_mappings(const struct vms_series *series, const struct vms_model *model,
                                  struct vms_error *err);
