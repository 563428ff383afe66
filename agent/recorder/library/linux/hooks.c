#include "agent/recorder/library/linux/hooks.h"

#include "agent/recorder/library/linux/allocators.h"
#include "agent/recorder/library/linux/code.h"
#include "agent/recorder/library/waiter_calls.h"

bool vms_hooks_called_by_program(const void *caller)
{
    return !vms_allocators_have(caller) && !vms_code_is_recorder(caller);
}

/* No deeper than the hook has been anyway, since the stack may be a coroutine's. */
VMS_SLOW_PATH static void wipe_dead_stack(void)
{
    enum { WIPED_WORDS = 64 };
    volatile uintptr_t words[WIPED_WORDS];
    for (size_t i = 0; i < WIPED_WORDS; i++)
        words[i] = 0;
    (void)words;
}

/* Our frames held the pointer, and the gaps in those of `exit` will lie where they were. */
void *vms_hooks_without_traces(void *block)
{
    if (VMS_RARELY(vms_searched_at_exit))
        wipe_dead_stack();
    return block;
}
