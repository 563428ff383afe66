/* Apple's ABIs keep frame pointers on both CPUs: a frame holds its caller's, and above that the return address. */
#include <pthread.h>

#include "agent/recorder/library/darwin/code.h"

enum { FRAME_SIZE = 16, LOWEST_CODE = 4096 };

size_t vms_os_unwind(struct vms_thread *thread, const void *hook_frame)
{
    if (VMS_RARELY(!thread->stack_high)) {
        thread->stack_high = (uintptr_t)pthread_get_stackaddr_np(pthread_self());
        thread->stack_low = thread->stack_high - pthread_get_stacksize_np(pthread_self());
    }
    uintptr_t frame = (uintptr_t)hook_frame;
    /* The end of a coroutine's or a signal's stack is unknown, so there only the allocator's frames are trusted. */
    uintptr_t top = frame >= thread->stack_low && frame < thread->stack_high ? thread->stack_high : 0;
    size_t depth = 0;
    while (depth <= VMS_TABLE_DEEPEST_STACK) {
        const uint64_t *record = (const uint64_t *)frame;
        uint64_t caller = record[0] & VMS_CODE_ADDRESS_MASK, address = record[1] & VMS_CODE_ADDRESS_MASK;
        if (address < LOWEST_CODE)
            break;
        bool in_allocator = !depth && vms_code_is_allocator(address);
        if (!in_allocator)
            thread->frames[depth++] = vms_code_frame(thread->writer, address);
        if (caller <= frame || caller % sizeof *record || (top ? caller + FRAME_SIZE > top : !in_allocator))
            break;
        frame = caller;
    }
    return depth;
}
