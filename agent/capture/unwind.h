/* What sampling the stacks of threads needs of the system. linux/ and darwin/ implement it. */
#pragma once

#include "agent/platform/threads.h"

struct vms_unwinder;
typedef VMS_VEC(uint64_t) vms_addresses;

enum { VMS_DEEPEST_SAMPLE = 1024 };

/* The target must outlive *out. */
bool vms_unwinder_create(struct vms_target *target, struct vms_unwinder **out, struct vms_error *err);
void vms_unwinder_destroy(struct vms_unwinder *unwinder);
VMS_DEFINE_RELEASE(vms_unwinder)

/* Replaces `stack` with the return addresses of a stopped or sleeping thread, leaf first and at most
 * VMS_DEEPEST_SAMPLE. Where a frame was interrupted instead of making a call, as the leaf was, that is its
 * instruction's address plus 1. False if outer frames are lacking; the leaf never is. */
bool vms_unwinder_walk(struct vms_unwinder *unwinder, const struct vms_registers *registers, vms_addresses *stack);
