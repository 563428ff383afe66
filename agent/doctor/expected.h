/* What the doctor's test process holds. It writes this to its standard output, and waits until its input closes. */
#pragma once

#include <stdint.h>

#define VMS_TEST_PROGRAM_NAME "vmsnap-selftest"
/* The function that allocates every known block. */
#define VMS_EXPECTED_FUNCTION "allocate_known_block"
/* With this argument it holds only VMS_EXPECTED_SHARED_SIZE bytes that it shares with a child. */
#define VMS_EXPECTED_SHARE "share"

enum {
    VMS_EXPECTED_BLOCKS = 10000,
    VMS_EXPECTED_FREED_BLOCKS = 500,
    VMS_EXPECTED_MAPPING_SIZE = 16 << 20,
    VMS_EXPECTED_WRITTEN_SIZE = 4 << 20, /* from the start of the mapping */
    VMS_EXPECTED_BYTE = 0x5a,            /* what it writes there */
    VMS_EXPECTED_SHARED_SIZE = 32 << 20,
};

struct vms_expected {
    uint64_t code, stack, mapping; /* addresses */
    uint64_t bytes;                /* of all the blocks */
    struct vms_known_block {
        uint64_t address, size;
    } blocks[VMS_EXPECTED_BLOCKS];
    uint64_t freed[VMS_EXPECTED_FREED_BLOCKS];
    uint64_t lost_inverted; /* the address of one more block, with its bits flipped so that this is no pointer */
    uint64_t sharer;        /* the pid of that child, or 0 */
};
