/* The list of an agent's stored snapshots. */
#pragma once

#include "viewer/tui/app/view.h"

extern const struct vms_view vms_stored_view;
