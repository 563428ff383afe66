#pragma once

#include "common/base/error.h"

/* Writes one line to stderr: the time, then the text with control characters escaped. Any thread may call it. */
void vms_log(const char *format, ...) VMS_PRINTF(1);
