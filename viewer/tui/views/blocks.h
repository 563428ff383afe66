/* What the frame table opens: a frame's blocks, and a block's bytes. */
#pragma once

#include "viewer/tui/app/view.h"

extern const struct vms_view vms_blocks_view, vms_dump_view;
