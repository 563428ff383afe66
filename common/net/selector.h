/* A request's way of naming processes. */
#pragma once

#include "collector.pb-c.h"
#include "common/base/error.h"

/* Fails for a selector that is absent or of a kind from a newer version. */
bool vms_selector_check(const Vms__ProcessSelector *selector, struct vms_error *err);
/* The caller frees it. */
char *vms_selector_describe(const Vms__ProcessSelector *selector);
