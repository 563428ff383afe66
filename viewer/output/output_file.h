/* The file that -o names. Neither a failure nor a signal leaves any of it behind. One may be open at a time. */
#pragma once

#include "common/base/file.h"

bool vms_output_file_open(struct vms_new_file *file, const char *path, struct vms_error *err);
/* Whether it is standard output, which then has no room for anything else. */
bool vms_output_file_is_stdout(const struct vms_new_file *file);
/* Removes the file unless vms_new_file_commit has kept it. */
void vms_output_file_deinit(struct vms_new_file *file);

/* For output that a signal handler cannot remove, such as a folder. Between these a signal only makes the check fail,
 * and it ends the program on resuming. The same signal a second time ends it at once. */
void vms_fatal_signals_defer(void);
bool vms_fatal_signals_check(struct vms_error *err);
void vms_fatal_signals_resume(void);
