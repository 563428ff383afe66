/* The last heap of a recorded process that has ended, from the table that it has left. */
#pragma once

#include "agent/capture/source.h"

/* Writes what vms_capture_process would. */
bool vms_capture_last_heap(const Vms__Process *process, int table, struct vms_target *symbol_cache,
                           struct vms_builder *builder, struct vms_error *err);
/* A target finds the symbols of an image that it has not loaded by its path and build id, and on macOS every process
 * has the same system libraries. So our own process serves as the target for those that are gone. */
bool vms_open_symbol_cache(struct vms_target **target, struct vms_error *err);
