/* What the hooks report. Any thread may call these at any time: they start the recording when it is due, keep errno,
 * and do nothing in a process that is not recorded. `hook_frame` is the hook's __builtin_frame_address(0). */
#pragma once

#include <stddef.h>

#include "agent/recorder/abi/attach.h"
#include "agent/recorder/abi/table.h"

/* Reads the settings. It is called once in each program that should be recorded, and nothing is recorded before. */
bool vms_record_prepare(void);
/* Starts now rather than at the first allocation. Returns the table, or NULL if the process is not recorded. */
struct vms_table *vms_record_start(void);

/* For a library that was loaded late, which records only between these. They wait for nothing, and never sleep: that
 * would make the kernel forget a sleep of the program's that the calling thread is to go on with. */
enum vms_attach_result vms_record_attach(const struct vms_attach_request *request);
enum vms_attach_result vms_record_detach(const struct vms_attach_request *request);

/* Around a fork, so that the child inherits the records. The second follows a fork that fails, too. */
void vms_record_before_fork(void);
void vms_record_after_fork_in_parent(void);
void vms_record_after_fork_in_child(void);

/* After the allocator has returned it. NULL is ignored. */
void vms_record_allocation(const void *block, size_t size, const void *hook_frame);
/* Before the allocator gets it, since another thread may be handed the address at once. */
void vms_record_free(const void *block);

/* A realloc, which readers see as one step: begin before the allocator's call, and then either end or cancel.
 * `block` is NULL at the end if the call only freed. */
uint32_t vms_record_move_begin(const void *old_block);
void vms_record_move_end(uint32_t move, const void *block, size_t size, const void *hook_frame);
void vms_record_move_cancel(uint32_t move);
/* A realloc that is only reported once it has succeeded, when another thread may have the old address already. */
void vms_record_moved(const void *old_block, const void *block, size_t size, const void *hook_frame);

/* vms_record_move_end, for a hook that has its own credit to try vms_sample_passes on first. */
void vms_record_on_credit(uint64_t *credit, uint32_t move, const void *block, size_t size, const void *hook_frame);

enum vms_mapping_use {
    VMS_MAPPING_OTHER,    /* not anonymous, or not the program's own */
    VMS_MAPPING_RESERVED, /* without access, and so not counted */
    VMS_MAPPING_ACCESSIBLE,
};

/* Whole pages. Zeroed is empty. */
struct vms_address_range {
    uint64_t start, end;
};

struct vms_mapping_change {
    struct vms_address_range unmapped, mapped, protected;
    enum vms_mapping_use use; /* of the last two */
    uint64_t mark;            /* from before the call that unmapped, to spare what other threads have mapped since */
};

/* 0 until the first mapping is recorded. */
uint64_t vms_record_mapping_mark(void);
enum vms_mapping_use vms_record_mapping_use(const void *address);
/* After the call has succeeded. */
void vms_record_mapping_change(const struct vms_mapping_change *change, const void *hook_frame);

/* After any thread's name has changed. */
void vms_record_thread_rename(void);
void vms_record_thread_exit(void);

/* Brackets other work on the recorder's state, so that a hook cannot interrupt it. NULL means that it must not be
 * done, and needs no leave. */
struct vms_thread *vms_record_enter(bool allocating);
void vms_record_leave(struct vms_thread *thread);
