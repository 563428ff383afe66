/* Whether a stopped thread's stack is unused below its pointer. It is not while the thread runs on a stack that lies
 * within one of its own frames, as that of a coroutine or a signal handler can. */
#pragma once

#include "agent/capture/source.h"
#include "agent/capture/unwind.h"
#include "common/base/map.h"

/* Zeroed is empty. */
struct vms_call_chains {
    struct vms_capture *capture;
    struct vms_unwinder *unwinder; /* or NULL */
    struct vms_map call_sites;     /* from a return address to whether a call precedes it, plus 1 */
};

void vms_call_chains_init(struct vms_call_chains *chains, struct vms_capture *capture);
void vms_call_chains_deinit(struct vms_call_chains *chains);
/* True only if calls lead from the thread's start down to its stack pointer, each frame below its caller's. */
bool vms_call_chain_is_unbroken(struct vms_call_chains *chains, uint64_t thread, const struct vms_registers *registers);
