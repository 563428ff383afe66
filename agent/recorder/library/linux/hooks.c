/* The C library's allocation functions. Each calls the next definition, so the program keeps its own allocator. */
#include "agent/recorder/library/linux/hooks.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "agent/recorder/library/keeper_calls.h"
#include "agent/recorder/library/linux/allocators.h"
#include "agent/recorder/library/linux/code.h"
#include "agent/recorder/library/linux/symbols.h"
#include "agent/recorder/library/record.h"
#include "agent/recorder/library/sample.h"

static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void (*free)(void *);
    void *(*aligned_alloc)(size_t, size_t);
    void *(*memalign)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
    void (*free_sized)(void *, size_t);
    void (*free_aligned_sized)(void *, size_t, size_t);
} next;

enum { UNPREPARED, PREPARING, PREPARED };
static atomic_int stage;
/* When sampling, the commonest hooks settle most calls with this alone, and pass them on without a frame. */
static _Thread_local uint64_t sample_credit __attribute__((tls_model("initial-exec")));

void *vms_hooks_next(const char *name)
{
    return vms_dynamic_symbols_search(vms_symbols_recorder()->l_next, name, NULL);
}

#define FIND_NEXT(name) (next.name = (__typeof__(next.name))vms_hooks_next(#name))

/* Starting a thread allocates, so only a program with its own malloc can have two threads here. */
__attribute__((noinline)) static void prepare(void)
{
    if (!atomic_compare_exchange_strong(&stage, &(int){UNPREPARED}, PREPARING)) {
        while (stage != PREPARED)
            continue;
        return;
    }
    int saved_errno = errno;
    const struct link_map *allocator = NULL, *first_allocator = NULL;
    next.malloc = vms_dynamic_symbols_search(vms_symbols_recorder()->l_next, "malloc", &allocator);
    FIND_NEXT(calloc);
    FIND_NEXT(realloc);
    FIND_NEXT(free);
    FIND_NEXT(aligned_alloc);
    FIND_NEXT(memalign);
    FIND_NEXT(posix_memalign);
    FIND_NEXT(valloc);
    FIND_NEXT(pvalloc);
    FIND_NEXT(free_sized);
    FIND_NEXT(free_aligned_sized);
    vms_code_prepare();
    vms_new_hooks_prepare(allocator);
    vms_mapping_hooks_prepare();
    vms_process_hooks_prepare();
    stage = PREPARED;
    if (vms_record_start()) {
        vms_dynamic_symbols_search(vms_symbols_executable(), "malloc", &first_allocator);
        if (first_allocator == vms_symbols_executable())
            vms_record_note(VMS_TABLE_BYPASSED);
        vms_allocators_prepare(allocator);
    }
    errno = saved_errno;
}

void vms_hooks_prepare(void)
{
    if (VMS_RARELY(atomic_load_explicit(&stage, memory_order_acquire) != PREPARED))
        prepare();
}

/* Other libraries' constructors may have called a hook already. Ours that ask for definitions come after this. */
__attribute__((constructor(101))) static void on_load(void)
{
    vms_hooks_prepare();
}

bool vms_hooks_called_by_program(const void *caller)
{
    return !vms_allocators_have(caller) && !vms_code_is_recorder(caller);
}

void *vms_hooks_allocate(size_t size, size_t alignment)
{
    return alignment ? next.memalign(alignment, size) : next.malloc(size);
}

void vms_hooks_release(void *block)
{
    next.free(block);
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

/* The loader makes its record of an image with calloc(SIZE, 1), and nothing else in that way. */
VMS_SLOW_PATH static void notice_loader_allocation(const void *block, size_t count, size_t size)
{
    int saved_errno = errno;
    vms_allocators_notice_allocation(size == 1 && count >= sizeof(struct link_map) ? block : NULL);
    errno = saved_errno;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's own names are reserved ones

VMS_SLOW_PATH static void *recorded_malloc(size_t size, const void *caller)
{
    vms_hooks_prepare();
    void *block = next.malloc(size);
    vms_record_on_credit(&sample_credit, 0, block, size, VMS_HOOK_FRAME);
    if (vms_code_is_loader(caller))
        notice_loader_allocation(block, 1, size);
    return vms_hooks_without_traces(block);
}

VMS_EXPORT void *malloc(size_t size)
{
    const void *caller = __builtin_return_address(0);
    bool passes = !vms_code_is_loader(caller) && vms_sample_passes(&sample_credit, size);
    return passes ? next.malloc(size) : recorded_malloc(size, caller);
}

VMS_SLOW_PATH static void *recorded_calloc(size_t count, size_t size, const void *caller)
{
    vms_hooks_prepare();
    void *block = next.calloc(count, size);
    vms_record_on_credit(&sample_credit, 0, block, count * size, VMS_HOOK_FRAME);
    if (vms_code_is_loader(caller))
        notice_loader_allocation(block, count, size);
    return vms_hooks_without_traces(block);
}

VMS_EXPORT void *calloc(size_t count, size_t size)
{
    const void *caller = __builtin_return_address(0);
    bool passes = !vms_code_is_loader(caller) && vms_sample_passes(&sample_credit, count * size);
    return passes ? next.calloc(count, size) : recorded_calloc(count, size, caller);
}

VMS_SLOW_PATH static void recorded_free(void *block, const void *caller)
{
    vms_hooks_prepare();
    if (vms_code_is_loader(caller)) {
        vms_code_notice_free(block);
        vms_allocators_notice_free(block);
    }
    vms_record_free(block);
    next.free(block);
}

VMS_EXPORT void free(void *block)
{
    const void *caller = __builtin_return_address(0);
    if (vms_sample_passed(block) && !vms_code_is_loader(caller))
        next.free(block);
    else
        recorded_free(block, caller);
}

VMS_SLOW_PATH static void *recorded_realloc(void *old, size_t size)
{
    vms_hooks_prepare();
    uint32_t move = vms_record_move_begin(old);
    void *block = next.realloc(old, size);
    if (block || !size)
        vms_record_on_credit(&sample_credit, move, block, size, VMS_HOOK_FRAME);
    else
        vms_record_move_cancel(move);
    return vms_hooks_without_traces(block);
}

static void *reallocate(void *old, size_t size)
{
    bool passes = vms_sample_passed(old) && vms_sample_passes(&sample_credit, size);
    return passes ? next.realloc(old, size) : recorded_realloc(old, size);
}

VMS_EXPORT void *realloc(void *old, size_t size)
{
    return reallocate(old, size);
}

VMS_EXPORT void *reallocarray(void *old, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) {
        errno = ENOMEM;
        return NULL;
    }
    return reallocate(old, bytes);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parameter lists
#define ALLOCATING_HOOK(name, parameters, arguments)        \
    VMS_EXPORT void *name parameters                        \
    {                                                       \
        vms_hooks_prepare();                                \
        void *block = next.name arguments;                  \
        vms_record_allocation(block, size, VMS_HOOK_FRAME); \
        return vms_hooks_without_traces(block);             \
    }
// NOLINTEND(bugprone-macro-parentheses)

ALLOCATING_HOOK(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
ALLOCATING_HOOK(memalign, (size_t alignment, size_t size), (alignment, size))
ALLOCATING_HOOK(valloc, (size_t size), (size))
ALLOCATING_HOOK(pvalloc, (size_t size), (size))

VMS_EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    vms_hooks_prepare();
    int error = next.posix_memalign(block, alignment, size);
    if (!error)
        vms_record_allocation(*block, size, VMS_HOOK_FRAME);
    vms_hooks_without_traces(NULL);
    return error;
}

/* From C23, so the allocator may have them although the C library does not. */
VMS_EXPORT void free_sized(void *block, size_t size);
VMS_EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size);

void free_sized(void *block, size_t size)
{
    vms_hooks_prepare();
    vms_record_free(block);
    next.free_sized ? next.free_sized(block, size) : next.free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    vms_hooks_prepare();
    vms_record_free(block);
    next.free_aligned_sized ? next.free_aligned_sized(block, alignment, size) : next.free(block);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
