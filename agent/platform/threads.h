/* Stopping a process's threads and reading their registers. linux/ and darwin/ implement it.
 *
 * The process keeps its signals, its job-control state and the results of its system calls, and runs on if we are
 * killed. Only the thread that attached may call the rest. */
#pragma once

#include "agent/platform/platform.h"
#include "agent/target/registers.h"
#include "common/base/buffer.h"

struct vms_threads;
typedef VMS_VEC(uint64_t) vms_thread_ids;

/* Stops nothing. The target must outlive *out. */
bool vms_threads_attach(struct vms_target *target, struct vms_threads **out, struct vms_error *err);
/* Resumes what is stopped, and lets go of the process. */
void vms_threads_destroy(struct vms_threads *threads);
VMS_DEFINE_RELEASE(vms_threads)

/* Replaces `ids` with the threads of this moment: none once the process has exited or become another program. */
void vms_threads_list(struct vms_threads *threads, vms_thread_ids *ids);
/* NULL if it has none or has ended. Lasts until the next call. */
const char *vms_threads_name(struct vms_threads *threads, uint64_t id);

/* False if it has ended, or is in a wait that cannot be interrupted, or not without harm. */
bool vms_threads_stop(struct vms_threads *threads, uint64_t id);
void vms_threads_resume(struct vms_threads *threads, uint64_t id);
/* Also stops those that start meanwhile. On failure none is left stopped. */
bool vms_threads_stop_all(struct vms_threads *threads, struct vms_error *err);
void vms_threads_resume_all(struct vms_threads *threads);

/* Of a thread that we stopped. False if it has been killed since, or is of a CPU mode that we cannot read. */
bool vms_threads_registers(struct vms_threads *threads, uint64_t id, struct vms_registers *registers);
/* While all are stopped: appends the other words that the system keeps for them, where it shows those. They are the
 * values of queued signals, and the vector registers of threads that were running. */
void vms_threads_kept_values(struct vms_threads *threads, struct vms_buffer *values);
/* What the system shows of a thread that sleeps in a system call, without waking it. The rest is VMS_UNKNOWN_REGISTER.
 */
bool vms_threads_sleeping_registers(struct vms_threads *threads, uint64_t id, struct vms_registers *registers);
/* True only if it still sleeps in the system call in which its registers were last read, so that its stack is as it
 * was. */
bool vms_threads_still_waits(struct vms_threads *threads, uint64_t id);
/* Replaces `ids` with the threads of which that is true. It costs much less than asking about each. */
void vms_threads_list_waiting(struct vms_threads *threads, vms_thread_ids *ids);

/* Sleeps until that time of vms_monotonic_ns, or until no thread is left. On macOS threads run only all together, so
 * this resumes them all unless all are stopped. */
void vms_threads_wait_until(struct vms_threads *threads, uint64_t deadline_ns);
