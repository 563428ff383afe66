/* The lines that say what a snapshot lacks. */
#pragma once

#include "viewer/analysis/caveats.h"

void vms_print_missing(Vms__Missing *const *missing, size_t count);
/* The same, but one line covers the long notes about symbols of every process. */
void vms_print_caveats(const struct vms_caveats *caveats);
