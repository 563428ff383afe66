/* What each operating system owes the library. All of it runs inside a hook, so none of it may call malloc, use stdio
 * or wait for a lock of the program's. It may change errno. */
#pragma once

#include <stddef.h>

#include "agent/recorder/abi/table.h"

/* Keeps a large frame out of its caller's, and so off the deepest chain of calls: the stack may be a coroutine's. */
#define VMS_OWN_FRAME __attribute__((noinline))

struct vms_thread;

/* Called once, before anything below. `on_thread_exit` is the destructor of a pthread key. On macOS that key holds the
 * thread's word. */
bool vms_os_prepare(void (*on_thread_exit)(void *value));

/* The largest table that the process's limits leave room for. */
uint64_t vms_os_largest_table(void);
/* At first 0, and again in a child of fork by the time of its first hook. NULL on failure. Where the library can be
 * loaded late, that holds for a whole page from there on. */
_Atomic uint32_t *vms_os_word_wiped_by_fork(void);
/* New addresses that cannot be touched until they are committed; NULL on failure. Private memory comes first. The
 * keeper is given the table. A child of fork has a copy of private memory, and shares the table's areas. */
void *vms_os_reserve_private(uint64_t size);
void *vms_os_reserve_table(uint64_t size);
/* The range is aligned to VMS_COMMIT_UNIT, and continues what is committed of private memory or of one area. With
 * `populate`, every page of it is given memory at once. */
enum { VMS_COMMIT_UNIT = 1 << 16 };
bool vms_os_commit(void *start, size_t size, bool populate);
/* Gives back the whole pages of a private range, which stay readable. Returns their size. */
size_t vms_os_discard(void *start, size_t size);
/* Unmaps what is committed from `start` on, and what is reserved there. */
void vms_os_release(void *start, size_t committed, size_t reserved);
bool vms_os_replace_with_zeros(void *start, size_t size);
/* False only if a part of the range is known to be unmapped. */
bool vms_os_is_mapped(uint64_t start, uint64_t size);

/* Returns the mask to restore. */
uint64_t vms_os_block_signals(void);
void vms_os_restore_signals(uint64_t mask);

/* A word for each thread, at first 0. */
uint64_t vms_os_thread_word(void);
void vms_os_set_thread_word(uint64_t word);
/* Arranges for on_thread_exit to be called when this thread ends, unless that would allocate. */
bool vms_os_watch_thread_exit(void);
uint64_t vms_os_thread_id(void);
/* `name` has VMS_TABLE_NAME_SIZE zeros. */
void vms_os_thread_name(char *name);

/* Finds out the table's clock_offset_ns. It is asked at the start of each process and program. */
int64_t vms_os_measure_clock_offset(void);
/* The clock of vms_monotonic_ns in ticks, less the shift for that offset. It may lag by one. */
uint32_t vms_os_tick(void);
/* Lets the holder of a lock run. `attempt` counts from 0. */
void vms_os_yield(unsigned attempt);

/* Fills thread->frames, leaf first, from the caller of the function whose frame address is given, and returns their
 * number: at most VMS_TABLE_DEEPEST_STACK + 1. Each frame names its image, from vms_images_add. */
size_t vms_os_unwind(struct vms_thread *thread, const void *hook_frame);
