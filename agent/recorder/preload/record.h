/* What the hooks report. Any thread may call these at any time: they start the recording when it is due, keep errno,
 * and do nothing in a process that is not recorded. `hook_frame` is the hook's __builtin_frame_address(0). */
#pragma once

#include <stddef.h>

#include "agent/recorder/table.h"

/* Starts now rather than at the first allocation. Returns the table, or NULL if the process is not recorded. */
struct vms_table *vms_record_start(void);

/* After the allocator has returned it. NULL is ignored. */
void vms_record_allocation(const void *block, size_t size, const void *hook_frame);
/* Before the allocator gets it, since another thread may be handed the address at once. */
void vms_record_free(const void *block);

/* A realloc, which readers see as one step: begin before the allocator's call, and then either end or cancel.
 * `block` is NULL at the end if the call only freed. */
uint32_t vms_record_move_begin(const void *old_block);
void vms_record_move_end(uint32_t move, const void *block, size_t size, const void *hook_frame);
void vms_record_move_cancel(uint32_t move);

/* After any thread's name has changed. */
void vms_record_thread_rename(void);
void vms_record_thread_exit(void);

/* Brackets other work on the recorder's state, so that a hook cannot interrupt it. NULL means that it must not be
 * done, and needs no leave. */
struct vms_thread *vms_record_enter(bool allocating);
void vms_record_leave(struct vms_thread *thread);
