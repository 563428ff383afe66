/* Why a running process has no table. linux/ and darwin/ implement it. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

/* Always fails, with the reason and a hint that works for this process. */
bool vms_recorder_explain_absence(pid_t pid, struct vms_error *why);
