#include "agent/recorder/library/lock.h"

#include "agent/recorder/library/state.h"

enum { SPINS = 400, STUCK_AFTER_TICKS = 100 };

/* A call that a signal handler's fork interrupted goes on with the parent's locks, whose holders are gone. */
static bool is_abandoned(const vms_lock *lock)
{
    const struct vms_writer *writer = atomic_load(&vms_the_writer);
    return !writer || ((uintptr_t)lock - (uintptr_t)writer >= sizeof *writer &&
                       (uintptr_t)lock - (uintptr_t)writer->table >= sizeof *writer->table);
}

__attribute__((noinline)) void vms_lock_wait(vms_lock *lock)
{
    for (unsigned attempt = 0; !is_abandoned(lock); attempt++) {
        for (int i = 0; i < SPINS; i++)
            if (!(atomic_load_explicit(lock, memory_order_relaxed) & 1) && vms_lock_try(lock))
                return;
        vms_os_yield(attempt);
    }
}

bool vms_lock_is_stuck(vms_lock *lock, _Atomic uint32_t *stuck_at)
{
    uint32_t held = atomic_load(lock);
    if (!(held & 1))
        return false;
    uint32_t start = vms_os_tick();
    for (unsigned attempt = 0; atomic_load(lock) == held; attempt++) {
        if (atomic_load(stuck_at) == held || vms_os_tick() - start > STUCK_AFTER_TICKS) {
            atomic_store(stuck_at, held);
            return true;
        }
        vms_os_yield(attempt);
    }
    return false;
}
