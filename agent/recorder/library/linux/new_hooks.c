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
#include "agent/recorder/library/linux/symbols.h"
#include "agent/recorder/library/record.h"

/* X(mangled name, parameters, arguments, alignment, whether it throws) */
#define NEW_FORMS(X, new)                                                                                           \
    X(new##m, (size_t size), (size), 0, true)                                                                       \
    X(new##mRKSt9nothrow_t, (size_t size, const void *tag), (size, tag), 0, false)                                  \
    X(new##mSt11align_val_t, (size_t size, size_t align), (size, align), align, true)                               \
    X(new##mSt11align_val_tRKSt9nothrow_t, (size_t size, size_t align, const void *tag), (size, align, tag), align, \
      false)

/* X(mangled name, parameters, arguments) */
#define DELETE_FORMS(X, delete)                                                                   \
    X(delete##Pv, (void *block), (block))                                                         \
    X(delete##Pvm, (void *block, size_t size), (block, size))                                     \
    X(delete##PvRKSt9nothrow_t, (void *block, const void *tag), (block, tag))                     \
    X(delete##PvSt11align_val_t, (void *block, size_t align), (block, align))                     \
    X(delete##PvmSt11align_val_t, (void *block, size_t size, size_t align), (block, size, align)) \
    X(delete##PvSt11align_val_tRKSt9nothrow_t, (void *block, size_t align, const void *tag), (block, align, tag))

#define EACH_NEW(X) NEW_FORMS(X, _Znw) NEW_FORMS(X, _Zna)
#define EACH_DELETE(X) DELETE_FORMS(X, _Zdl) DELETE_FORMS(X, _Zda)

struct next_operator {
    void *function;
    bool in_allocator;
};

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

#define DEFINE_NEW(name, parameters, arguments, alignment, throws)                                            \
    static struct next_operator next##name;                                                                   \
    VMS_EXPORT void *hook##name parameters __asm__(#name);                                                    \
    void *hook##name parameters                                                                               \
    {                                                                                                         \
        vms_hooks_prepare();                                                                                  \
        void *function = next##name.function;                                                                 \
        void *block = function ? NULL : vms_hooks_allocate(size + !size, alignment);                          \
        bool unseen = block || (next##name.in_allocator && !vms_allocators_own(__builtin_return_address(0))); \
        if (!function && !block)                                                                              \
            function = operator_for_failure(#name, throws);                                                   \
        if (function)                                                                                         \
            block = ((void *(*)parameters)function)arguments;                                                 \
        vms_record_allocation(unseen ? block : NULL, size, VMS_HOOK_FRAME);                                   \
        return block;                                                                                         \
    }

#define DEFINE_DELETE(name, parameters, arguments)               \
    static struct next_operator next##name;                      \
    VMS_EXPORT void hook##name parameters __asm__(#name);        \
    void hook##name parameters                                   \
    {                                                            \
        vms_hooks_prepare();                                     \
        if (!next##name.function || next##name.in_allocator)     \
            vms_record_free(block);                              \
        if (next##name.function)                                 \
            ((void(*) parameters)next##name.function) arguments; \
        else                                                     \
            vms_hooks_release(block);                            \
    }

// NOLINTEND(bugprone-macro-parentheses)

EACH_NEW(DEFINE_NEW)
EACH_DELETE(DEFINE_DELETE)

static void find_operator(struct next_operator *next, const char *name, const struct link_map *allocator)
{
    const struct link_map *definer = NULL;
    next->function = vms_dynamic_symbols_search(vms_symbols_recorder()->l_next, name, &definer);
    next->in_allocator = definer == allocator || vms_allocators_include(definer);
}

#define FIND(name, ...) find_operator(&next##name, #name, allocator);

void vms_new_hooks_prepare(const struct link_map *allocator)
{
    EACH_NEW(FIND)
    EACH_DELETE(FIND)
}
