/* The images that dyld has loaded, for a hook that may not ask dyld. */
#pragma once

#include "agent/recorder/library/writer.h"

/* Above these bits, arm64e code signs its pointers to code and Swift marks the frames of async functions. */
#define VMS_CODE_ADDRESS_MASK ((UINT64_C(1) << 47) - 1)

/* Starts following dyld. `in_dyld` is any address in its own code. It may allocate. */
void vms_code_prepare(const void *in_dyld);
/* In a child of fork, whose table has no images yet. */
void vms_code_forget_indices(void);

bool vms_code_is_allocator(uint64_t address);
/* The address with its image's index above it. It must be on this thread's stack, so that its image stays loaded. */
uint64_t vms_code_frame(struct vms_writer *writer, uint64_t address);
