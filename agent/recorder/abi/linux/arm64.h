/* What every unwinder must know of arm64. On other CPUs nothing is signed. */
#pragma once

#include <stdint.h>

/* `mov x8, #SYS_rt_sigreturn; svc #0`, to which a signal's handler returns. The kernel gives it no unwind rules. */
#define VMS_ARM64_SIGNAL_RETURN UINT64_C(0xd4000001d2801168)
/* The stack pointer there is this far below the ucontext_t. */
enum { VMS_ARM64_SIGNAL_CONTEXT = 128 };

/* Clears the code that pointer authentication puts in a return address, which takes the same bits in every process. */
static inline uint64_t vms_without_signature(uint64_t address)
{
#ifdef __aarch64__
    register uint64_t link __asm__("x30") = address;
    __asm__("hint #7" : "+r"(link)); /* xpaclri, which a CPU without the feature ignores */
    return link;
#else
    return address;
#endif
}
