/* Handlers of keys that more than one table binds. */
#pragma once

#include "viewer/tui/app/app.h"

void vms_quit(const struct vms_context *context);
void vms_show_help(const struct vms_context *context);
void vms_ask_open(const struct vms_context *context);
void vms_refresh_lists(const struct vms_context *context);
/* For a pair of keys: back, and on. */
void vms_step_in_time(const struct vms_context *context);

/* Tab, Shift-Tab and a click on a tab. */
extern const struct vms_binding vms_tab_switching_keys[];
/* At home: the arrows and a click choose the agent. */
extern const struct vms_binding vms_agent_keys[];
