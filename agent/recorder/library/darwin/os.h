#pragma once

#include <stdbool.h>

#include "agent/recorder/abi/table.h"

/* The library is told every address in disguise, and so holds no pointer that would keep a block from Apple's leaks. */
static inline const void *vms_disguised(uintptr_t address)
{
    return address ? (const void *)(address + VMS_TABLE_DISGUISE) : NULL;
}

static inline void *vms_undisguised(uint64_t address)
{
    return (void *)(uintptr_t)(address - VMS_TABLE_DISGUISE);
}

/* False in a child of fork until vms_os_adopt_child: other libraries' fork handlers run first, and may allocate. */
bool vms_os_is_recording_process(void);
/* Lets a child of fork start its own recording. */
void vms_os_adopt_child(void);
