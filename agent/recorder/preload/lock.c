#include "agent/recorder/preload/lock.h"

enum { SPINS = 400 };

__attribute__((noinline)) void vms_lock_wait(vms_lock *lock)
{
    for (unsigned attempt = 0;; attempt++) {
        for (int i = 0; i < SPINS; i++)
            if (!(atomic_load_explicit(lock, memory_order_relaxed) & 1) && vms_lock_try(lock))
                return;
        vms_os_yield(attempt);
    }
}
