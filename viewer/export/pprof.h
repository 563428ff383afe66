/* A snapshot as a gzipped pprof profile. docs/exports.md lists its sample types and labels. */
#pragma once

#include "viewer/export/output.h"
#include "viewer/model/model.h"

/* Appends the whole profile to `out`, with a sample for each total. It needs only the snapshot's core.
 * The profile has the present time, since scrapers add up whatever has the same one. */
bool vms_pprof_serve(const struct vms_model *model, struct vms_buffer *out, struct vms_error *err);

struct vms_pprof;

/* A profile with the snapshot's own time, in steps. It borrows both arguments. */
struct vms_pprof *vms_pprof_create(const struct vms_model *model, struct vms_export_output *out);
/* Optional: read the same snapshot into this sink, with its blocks, and each gets a tagged sample of its own. */
struct vms_sink *vms_pprof_tag_blocks(struct vms_pprof *pprof);
uint64_t vms_pprof_tagged_blocks(const struct vms_pprof *pprof);
/* Adds whatever no block has accounted for. */
bool vms_pprof_finish(struct vms_pprof *pprof, struct vms_error *err);
void vms_pprof_destroy(struct vms_pprof *pprof);
VMS_DEFINE_RELEASE(vms_pprof)
