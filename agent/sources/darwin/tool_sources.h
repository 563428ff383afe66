/* What the sources that run Apple's tools keep with a target. */
#pragma once

#include "agent/sources/darwin/tools.h"
#include "agent/target/target.h"

struct vms_tool_state {
    struct vms_root_helper *root_helper; /* or NULL; it outlasts a capture, as a watch's privileges do not */
    struct vms_tools tools;              /* of the capture in progress */
    bool may_give_heap;
    struct vms_error why_no_vmmap; /* empty if it was not tried */
};

struct vms_tool_state *vms_tool_state_of(struct vms_target *target);
