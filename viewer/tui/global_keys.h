/* The keys that work in every view, unless its own table binds them or takes text. */
#pragma once

#include "viewer/tui/app/app.h"

extern const struct vms_binding vms_global_keys[], vms_tab_keys[];

/* The key that this one stands for, as j does for ↓, or else itself. */
int vms_without_alias(int key);
/* Does nothing unless a job is slow. */
void vms_cancel_loading(const struct vms_context *context);
