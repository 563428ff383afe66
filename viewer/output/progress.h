/* One line on stderr that shows how long work is going. It appears only on a terminal, and only after a moment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `done` and `total` are bytes. Without a total (0) there is no bar. */
void vms_progress_show(const char *stage, uint64_t done, uint64_t total);
/* Wipes the line, as anything must before it prints. */
void vms_progress_clear(void);
/* From now on the calling thread's progress goes to the listener instead. */
void vms_progress_divert(void (*listen)(void *context, uint64_t done, uint64_t total), void *context);
/* For output that comes in parts of lines. Afterwards any thread may call the others. */
void vms_progress_disable(void);
