/* One whole snapshot of a selection of processes. */
#pragma once

#include "agent/worker/select.h"
#include "common/snapshot/sink.h"

/* A root caller may be an ordinary user afterwards. Of several processes, one that cannot be captured becomes a
 * "missing" entry, unless it is the only match. */
bool vms_snapshot_selection(const struct vms_selection *selection, const Vms__Header *header, struct vms_sink *out,
                            struct vms_error *err);
