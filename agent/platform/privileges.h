/* Giving up root, for good. Both do nothing unless we are root and that user is not. */
#pragma once

#include "agent/platform/platform.h"

bool vms_become_owner_of(const struct vms_target *target, struct vms_error *err);
bool vms_become_user(uid_t user, gid_t group, struct vms_error *err);
