/* One thread's registers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { VMS_MOST_REGISTERS = 32 };
/* No address is near it. */
#define VMS_UNKNOWN_REGISTER UINT64_C(0x5555555555555555)

struct vms_registers {
    uint64_t pc, sp;
    uint64_t thread_pointer;              /* where its thread-local storage is anchored; 0 if unknown */
    uint64_t general[VMS_MOST_REGISTERS]; /* in the order that DWARF numbers them */
    size_t general_count;
    bool waits; /* it is known to be asleep in a system call */
};
