/* What the doctor's patient holds. It writes this to its standard output, and waits until its input closes. */
#pragma once

#include <stdint.h>

#define VMS_PATIENT_NAME "vmsnap-patient"
/* The function that allocates every known block. */
#define VMS_PATIENT_FUNCTION "allocate_known_block"
/* With this argument it holds only VMS_PATIENT_SHARED_SIZE bytes that it shares with a child. */
#define VMS_PATIENT_SHARE "share"

enum {
    VMS_PATIENT_BLOCKS = 10000,
    VMS_PATIENT_FREED_BLOCKS = 500,
    VMS_PATIENT_MAPPING_SIZE = 16 << 20,
    VMS_PATIENT_WRITTEN_SIZE = 4 << 20, /* from the start of the mapping */
    VMS_PATIENT_BYTE = 0x5a,            /* what it writes there */
    VMS_PATIENT_SHARED_SIZE = 32 << 20,
};

struct vms_truth {
    uint64_t code, stack, mapping; /* addresses */
    uint64_t bytes;                /* of all the blocks */
    struct vms_known_block {
        uint64_t address, size;
    } blocks[VMS_PATIENT_BLOCKS];
    uint64_t freed[VMS_PATIENT_FREED_BLOCKS];
    uint64_t lost_inverted; /* the address of one more block, with its bits flipped so that this is no pointer */
    uint64_t sharer;        /* the pid of that child, or 0 */
};
