#pragma once

#include "viewer/model/leaks.h"

/* The lines of a summary that say what is lost and how long the process was paused, where the snapshot knows. */
void vms_print_leak_fields(const struct vms_model *model);
