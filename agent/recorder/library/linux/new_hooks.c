/* C++'s operators new and delete, by their mangled names. There are three cases for each:
 *
 *   An allocator defines it (jemalloc, mimalloc) and bypasses malloc, so the hook records, unless the allocator
 *   itself is the caller. It need not be the one whose malloc the program uses.
 *   Another library does (libstdc++) and calls malloc, which records. The hook's frame marks where the stack starts.
 *   Nothing does, since C++ arrived later in a plugin. The hook then does the operator's work with malloc.
 *
 * No hook holds any state across the operator's call, so exceptions pass through safely. */
#include <stdlib.h>

#include "agent/recorder/library/linux/allocators.h"
#include "agent/recorder/library/linux/hooks.h"
#include "agent/recorder/library/linux/next.h"
#include "agent/recorder/library/linux/symbols.h"
#include "agent/recorder/library/record.h"

/* An alignment of 0 is malloc's own. */
static void *allocate(size_t size, size_t alignment)
{
    return alignment ? vms_next.memalign(alignment, size) : vms_next.malloc(size);
}

/* Only the C++ library can run the new-handler and throw. */
static void *operator_for_failure(const char *name, bool throws)
{
    const struct link_map *library = NULL;
    vms_dynamic_symbols_search(vms_symbols_recorder()->l_next, "_ZSt15get_new_handlerv", &library);
    void *function = vms_dynamic_symbols_search(library, name, NULL);
    if (!function && throws)
        abort();
    return function;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parameter lists

#define DEFINE_NEW(name, parameters, arguments, alignment, throws)                                               \
    VMS_EXPORT void *hook##name parameters __asm__(#name);                                                       \
    void *hook##name parameters                                                                                  \
    {                                                                                                            \
        vms_hooks_prepare();                                                                                     \
        void *function = vms_next.name.function;                                                                 \
        void *block = function ? NULL : allocate(size + !size, alignment);                                       \
        bool unseen = block || (vms_next.name.in_allocator && !vms_allocators_own(__builtin_return_address(0))); \
        if (!function && !block)                                                                                 \
            function = operator_for_failure(#name, throws);                                                      \
        if (function)                                                                                            \
            block = ((void *(*)parameters)function)arguments;                                                    \
        vms_record_allocation(unseen ? block : NULL, size, VMS_HOOK_FRAME);                                      \
        return block;                                                                                            \
    }

#define DEFINE_DELETE(name, parameters, arguments)                  \
    VMS_EXPORT void hook##name parameters __asm__(#name);           \
    void hook##name parameters                                      \
    {                                                               \
        vms_hooks_prepare();                                        \
        if (!vms_next.name.function || vms_next.name.in_allocator)  \
            vms_record_free(block);                                 \
        if (vms_next.name.function)                                 \
            ((void(*) parameters)vms_next.name.function) arguments; \
        else                                                        \
            vms_next.free(block);                                   \
    }

// NOLINTEND(bugprone-macro-parentheses)

VMS_EACH_NEW(DEFINE_NEW)
VMS_EACH_DELETE(DEFINE_DELETE)
