/* Reduces an image's call frame information (.eh_frame) to one small rule for an address. */
#pragma once

#include <stdint.h>

/* The fast unwinder knows the registers of these. Elsewhere the compiler's own unwinder does the work. */
#if (defined(__x86_64__) || defined(__aarch64__)) && !defined(VMS_PORTABLE_UNWINDER)
#define VMS_CACHED_RULES 1
#else
#define VMS_CACHED_RULES 0
#endif

/* How to find a frame's base: the caller's stack pointer. On x86-64 the return address lies just below it. */
enum vms_rule_kind {
    VMS_RULE_FROM_SP,  /* the stack pointer plus base_offset */
    VMS_RULE_FROM_FP,  /* the frame pointer plus base_offset */
    VMS_RULE_INDIRECT, /* stored at the frame pointer plus base_offset, in a function that realigns its stack */
    VMS_RULE_RECORD,   /* on arm64, somewhere above the two words at the frame pointer, which lead to the caller */
    VMS_RULE_SIGNAL,   /* the kernel saved the interrupted registers at the stack pointer */
    VMS_RULE_LAST,     /* the outermost frame, or one that these rules cannot express */
};

#ifdef __aarch64__

struct vms_rule {
    int32_t base_offset;
    int32_t saved_fp, saved_return; /* from the base; 0 if still in their registers */
    uint8_t kind;
    uint8_t in_recorder;
};

/* The rule for code with no information, such as a JIT's: it may well keep a frame pointer. */
#define VMS_FRAME_POINTER_RULE ((struct vms_rule){.kind = VMS_RULE_RECORD})

#else

struct vms_rule {
    int32_t base_offset;
    int16_t saved_fp; /* where the caller's frame pointer is, from the base; 0 if it is still in its register */
    uint8_t kind;
    uint8_t in_recorder;
};

#define VMS_FRAME_POINTER_RULE ((struct vms_rule){.kind = VMS_RULE_FROM_FP, .base_offset = 16, .saved_fp = -16})

#endif

/* `index` is the image's .eh_frame_hdr, or NULL. One thread may call it at a time. */
struct vms_rule vms_cfi_rule(const uint8_t *index, uintptr_t address);
