/* The C library's allocation functions. Each calls the next definition, so the program keeps its own allocator. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "agent/recorder/library/linux/code.h"
#include "agent/recorder/library/linux/hooks.h"
#include "agent/recorder/library/linux/next.h"
#include "agent/recorder/library/linux/patching.h"
#include "agent/recorder/library/record.h"
#include "agent/recorder/library/sample.h"
#include "agent/recorder/library/state.h"

/* When sampling, the commonest hooks settle most calls with this alone, and pass them on without a frame. */
static _Thread_local uint64_t sample_credit __attribute__((tls_model("initial-exec")));
/* The interval for which the credit was drawn. A process that is attached again may get another. */
static _Thread_local uint64_t credit_interval __attribute__((tls_model("initial-exec")));

static bool allocation_passes(size_t size)
{
    if (VMS_RARELY(credit_interval != vms_sample_interval)) {
        credit_interval = vms_sample_interval;
        sample_credit = 0;
    }
    return vms_sample_passes(&sample_credit, size) || atomic_load_explicit(&vms_is_detached, memory_order_relaxed);
}

static bool release_passes(const void *block)
{
    return vms_sample_passed(block) || atomic_load_explicit(&vms_is_detached, memory_order_relaxed);
}

/* The loader makes its record of an image with calloc(SIZE, 1), and nothing else in that way. */
VMS_SLOW_PATH static void notice_loader_allocation(const void *block, size_t count, size_t size)
{
    int saved_errno = errno;
    vms_patching_notice_allocation(size == 1 && count >= sizeof(struct link_map) ? block : NULL);
    errno = saved_errno;
}

/* The loader frees an image's name after unmapping it, and before it lets another load. A hook on dlclose would come
 * too late for that, and would miss what the C library unloads by itself. */
VMS_SLOW_PATH static void notice_loader_free(const void *block)
{
    struct vms_thread *thread = block ? vms_record_enter(false) : NULL;
    if (thread) {
        vms_code_notice_free(thread->writer, block);
        vms_record_leave(thread);
    }
    vms_patching_notice_free(block);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's own names are reserved ones

VMS_SLOW_PATH static void *recorded_malloc(size_t size, const void *caller)
{
    vms_hooks_prepare();
    void *block = vms_next.malloc(size);
    vms_record_on_credit(&sample_credit, 0, block, size, VMS_HOOK_FRAME);
    if (vms_code_is_loader(caller))
        notice_loader_allocation(block, 1, size);
    return vms_hooks_without_traces(block);
}

VMS_EXPORT void *malloc(size_t size)
{
    const void *caller = __builtin_return_address(0);
    bool passes = !vms_code_is_loader(caller) && allocation_passes(size);
    return passes ? vms_next.malloc(size) : recorded_malloc(size, caller);
}

VMS_SLOW_PATH static void *recorded_calloc(size_t count, size_t size, const void *caller)
{
    vms_hooks_prepare();
    void *block = vms_next.calloc(count, size);
    vms_record_on_credit(&sample_credit, 0, block, count * size, VMS_HOOK_FRAME);
    if (vms_code_is_loader(caller))
        notice_loader_allocation(block, count, size);
    return vms_hooks_without_traces(block);
}

VMS_EXPORT void *calloc(size_t count, size_t size)
{
    const void *caller = __builtin_return_address(0);
    bool passes = !vms_code_is_loader(caller) && allocation_passes(count * size);
    return passes ? vms_next.calloc(count, size) : recorded_calloc(count, size, caller);
}

VMS_SLOW_PATH static void recorded_free(void *block, const void *caller)
{
    vms_hooks_prepare();
    if (vms_code_is_loader(caller))
        notice_loader_free(block);
    vms_record_free(block);
    vms_next.free(block);
}

VMS_EXPORT void free(void *block)
{
    const void *caller = __builtin_return_address(0);
    if (release_passes(block) && !vms_code_is_loader(caller))
        vms_next.free(block);
    else
        recorded_free(block, caller);
}

VMS_SLOW_PATH static void *recorded_realloc(void *old, size_t size)
{
    vms_hooks_prepare();
    uint32_t move = vms_record_move_begin(old);
    void *block = vms_next.realloc(old, size);
    if (block || !size)
        vms_record_on_credit(&sample_credit, move, block, size, VMS_HOOK_FRAME);
    else
        vms_record_move_cancel(move);
    return vms_hooks_without_traces(block);
}

static void *reallocate(void *old, size_t size)
{
    bool passes = release_passes(old) && allocation_passes(size);
    return passes ? vms_next.realloc(old, size) : recorded_realloc(old, size);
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
        void *block = vms_next.name arguments;              \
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
    int error = vms_next.posix_memalign(block, alignment, size);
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
    vms_next.free_sized ? vms_next.free_sized(block, size) : vms_next.free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    vms_hooks_prepare();
    vms_record_free(block);
    vms_next.free_aligned_sized ? vms_next.free_aligned_sized(block, alignment, size) : vms_next.free(block);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
