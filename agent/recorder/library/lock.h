/* A lock for sections of a few instructions. It is a counter that is odd while held, so that a reader in another
 * process can see a section end without ever taking it. */
#pragma once

#include "agent/recorder/library/os.h"

typedef _Atomic uint32_t vms_lock;

static inline bool vms_lock_try(vms_lock *lock)
{
    return !(atomic_fetch_or(lock, 1) & 1);
}

void vms_lock_wait(vms_lock *lock);
/* True if its holder has not moved for a second. `stuck_at` remembers that, so that only one call waits so long. */
bool vms_lock_is_stuck(vms_lock *lock, _Atomic uint32_t *stuck_at);

static inline void vms_lock_take(vms_lock *lock)
{
    if (__builtin_expect(!vms_lock_try(lock), 0))
        vms_lock_wait(lock);
}

static inline void vms_lock_release(vms_lock *lock)
{
    atomic_store_explicit(lock, atomic_load_explicit(lock, memory_order_relaxed) + 1, memory_order_release);
}
