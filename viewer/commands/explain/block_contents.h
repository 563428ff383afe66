#pragma once

#include "viewer/analysis/heap/block_selection.h"
#include "viewer/import/series.h"
#include "viewer/print/block_rows.h"

/* Reads the point again for its contents, and prints each kept block as they come; last, those that have none. */
bool vms_print_with_contents(struct vms_series *series, const struct vms_block_selection *selection,
                             struct vms_block_rows *rows, struct vms_error *err);
