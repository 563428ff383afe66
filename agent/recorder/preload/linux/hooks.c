/* The C library's allocation functions. Each calls the next definition, so the program keeps its own allocator. */
#include "agent/recorder/preload/linux/hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "agent/recorder/preload/keeper_calls.h"
#include "agent/recorder/preload/linux/code.h"
#include "agent/recorder/preload/record.h"
#include "agent/recorder/preload/sample.h"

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
    int (*pthread_setname_np)(pthread_t, const char *);
    int (*prctl)(int, ...);
} next;

static enum { UNPREPARED, PREPARING, PREPARED } stage;
static bool bypassed;
/* When sampling, the commonest hooks settle most calls with this alone, and pass them on without a frame. */
static _Thread_local uint64_t sample_credit __attribute__((tls_model("initial-exec")));

/* Serves what dlsym allocates while the hooks are being prepared. It is never reused, so it is always zeros. */
static _Alignas(16) char early_memory[32 << 10];
static size_t early_used;

static void *allocate_early(size_t size)
{
    if (size >= sizeof early_memory - early_used)
        return NULL;
    void *block = early_memory + early_used;
    early_used += (size + 16) & ~(size_t)15;
    return block;
}

static bool is_early(const void *block)
{
    return (uintptr_t)block - (uintptr_t)early_memory < sizeof early_memory;
}

static void *reallocate_early(const char *old, size_t size)
{
    void *block = malloc(size + !size);
    size_t most = old ? (size_t)(early_memory + sizeof early_memory - old) : 0;
    if (block && old)
        memmove(block, old, size < most ? size : most);
    return block;
}

/* A lookup that succeeds does this too. dlerror translates its message, which takes the lock of the C library's locales
 * and breaks it if the program's first allocation was made under that lock. */
static void forget_loader_error(void)
{
    void *volatile found = dlsym(RTLD_NEXT, "malloc"); /* no tail call, since dlsym looks at its caller */
    (void)found;
}

void *vms_hooks_next(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    if (!function)
        forget_loader_error();
    return function;
}

void *vms_hooks_find_in(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    void *function = handle ? dlsym(handle, name) : NULL;
    if (!function)
        forget_loader_error();
    return function;
}

bool vms_hooks_in_allocator(const void *function)
{
    return vms_code_is_allocator(function);
}

/* An executable that only takes malloc's address has a symbol for it too, but an undefined one. */
static bool executable_defines_malloc(void)
{
    void *first = dlsym(RTLD_DEFAULT, "malloc");
    const ElfW(Sym) *symbol = NULL;
    Dl_info info;
    return !vms_code_is_recorder(first) && dladdr1(first, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx != SHN_UNDEF;
}

#define FIND_NEXT(name) (next.name = (__typeof__(next.name))vms_hooks_next(#name))

__attribute__((noinline)) static void prepare(void)
{
    int saved_errno = errno;
    stage = PREPARING;
    FIND_NEXT(malloc);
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
    FIND_NEXT(pthread_setname_np);
    FIND_NEXT(prctl);
    vms_code_prepare((const void *)next.malloc);
    vms_new_hooks_prepare();
    vms_mapping_hooks_prepare();
    vms_jemalloc_hooks_prepare();
    stage = PREPARED;
    errno = saved_errno;
}

void vms_hooks_prepare(void)
{
    if (__builtin_expect(stage == UNPREPARED, 0))
        prepare();
}

static bool too_early(void)
{
    vms_hooks_prepare();
    return __builtin_expect(stage != PREPARED, 0);
}

bool vms_hooks_called_by_program(const void *caller)
{
    return !too_early() && !vms_hooks_in_allocator(caller);
}

static void start_recording(void)
{
    struct vms_table *table = vms_record_start();
    if (table && bypassed)
        atomic_fetch_or(&table->flags, VMS_TABLE_BYPASSED);
}

/* Other libraries' constructors may have started the recording already, by allocating. */
__attribute__((constructor)) static void on_load(void)
{
    vms_hooks_prepare();
    bypassed = executable_defines_malloc();
    start_recording();
    pthread_atfork(NULL, NULL, start_recording);
}

void *vms_hooks_allocate(size_t size, size_t alignment)
{
    return alignment ? next.memalign(alignment, size) : next.malloc(size);
}

void vms_hooks_release(void *block)
{
    next.free(block);
}

/* Our frames held the pointer, and the gaps in those of `exit` will lie where they were. */
static inline void *without_traces(void *block)
{
    if (VMS_RARELY(vms_searched_at_exit))
        vms_wipe_dead_stack();
    return block;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's own names are reserved ones

VMS_SLOW_PATH static void *recorded_malloc(size_t size)
{
    if (too_early())
        return allocate_early(size);
    void *block = next.malloc(size);
    vms_record_on_credit(&sample_credit, 0, block, size, VMS_HOOK_FRAME);
    return without_traces(block);
}

VMS_EXPORT void *malloc(size_t size)
{
    return vms_sample_passes(&sample_credit, size) ? next.malloc(size) : recorded_malloc(size);
}

VMS_SLOW_PATH static void *recorded_calloc(size_t count, size_t size)
{
    if (too_early())
        return allocate_early(count * size);
    void *block = next.calloc(count, size);
    vms_record_on_credit(&sample_credit, 0, block, count * size, VMS_HOOK_FRAME);
    return without_traces(block);
}

VMS_EXPORT void *calloc(size_t count, size_t size)
{
    return vms_sample_passes(&sample_credit, count * size) ? next.calloc(count, size) : recorded_calloc(count, size);
}

VMS_SLOW_PATH static void recorded_free(void *block, const void *caller)
{
    if (is_early(block) || too_early())
        return;
    if (vms_code_is_loader(caller))
        vms_code_notice_free(block);
    vms_record_free(block);
    next.free(block);
}

VMS_EXPORT void free(void *block)
{
    const void *caller = __builtin_return_address(0);
    if (vms_sample_passed(block) && !is_early(block) && !vms_code_is_loader(caller))
        next.free(block);
    else
        recorded_free(block, caller);
}

VMS_SLOW_PATH static void *recorded_realloc(void *old, size_t size)
{
    if (too_early() || is_early(old))
        return reallocate_early(old, size);
    uint32_t move = vms_record_move_begin(old);
    void *block = next.realloc(old, size);
    if (block || !size)
        vms_record_on_credit(&sample_credit, move, block, size, VMS_HOOK_FRAME);
    else
        vms_record_move_cancel(move);
    return without_traces(block);
}

static void *reallocate(void *old, size_t size)
{
    bool passes = vms_sample_passed(old) && !is_early(old) && vms_sample_passes(&sample_credit, size);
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
        return without_traces(block);                       \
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
    without_traces(NULL);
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

VMS_EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
    vms_hooks_prepare();
    int error = next.pthread_setname_np(thread, name);
    vms_record_thread_rename();
    return error;
}

VMS_EXPORT int prctl(int option, ...)
{
    unsigned long values[4];
    va_list arguments;
    va_start(arguments, option);
    for (int i = 0; i < 4; i++)
        values[i] = va_arg(arguments, unsigned long);
    va_end(arguments);
    vms_hooks_prepare();
    int result = next.prctl(option, values[0], values[1], values[2], values[3]);
    if (option == PR_SET_NAME)
        vms_record_thread_rename();
    return result;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
