/* Walks the stack with the compiler's unwinder, which knows every CPU but interprets each frame's rules every time.
 * The library has its own copy of it, so that it shares no lock with the program's exceptions. */
#include "agent/recorder/library/linux/code.h"

#if !VMS_CACHED_RULES

#include <unwind.h>

struct walk {
    struct vms_thread *thread;
    const struct vms_code_cache *cache;
    size_t depth;
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *argument)
{
    struct walk *walk = argument;
    int interrupted = 0;
    uint64_t address = _Unwind_GetIPInfo(context, &interrupted);
    address += interrupted != 0; /* frames are return addresses, which are looked up one byte earlier */
    if (!vms_code_is_plausible(address) || walk->depth > VMS_TABLE_DEEPEST_STACK)
        return _URC_END_OF_STACK;
    struct vms_code_site site = vms_code_site(walk->thread->writer, walk->cache->slots, walk->cache->mask, address);
    walk->depth = vms_code_push(walk->thread->frames, walk->depth, site);
    return _URC_NO_REASON;
}

size_t vms_os_unwind(struct vms_thread *thread, const void *hook_frame)
{
    (void)hook_frame;
    struct walk walk = {thread, vms_code_cache(thread->writer), 0};
    if (walk.cache)
        _Unwind_Backtrace(visit, &walk);
    return walk.depth;
}

#endif
