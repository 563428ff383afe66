#pragma once

#include "common/base/error.h"

/* Writes one line to stderr: the time unless journald adds that, then the text with control characters escaped. Any
 * thread may call it. */
void vms_log(const char *format, ...) VMS_PRINTF(1);
/* Makes stderr append to the file, which it opens afresh. */
bool vms_log_to_file(const char *path, struct vms_error *err);
