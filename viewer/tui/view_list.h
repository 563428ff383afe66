#pragma once

#include "viewer/tui/app/view.h"

extern const struct vms_view_list vms_views;
/* The keys that lead to the views at home. */
extern const struct vms_binding vms_home_view_keys[];
