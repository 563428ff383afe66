/* jemalloc's own entry points. Some programs call these whenever they exist, so without jemalloc they use malloc. */
#include <malloc.h>
#include <string.h>

#include "agent/recorder/preload/linux/hooks.h"
#include "agent/recorder/preload/record.h"

enum { ALIGNMENT_BITS = 0x3f, ZEROED = 0x40 };

VMS_EXPORT void *mallocx(size_t size, int flags);
VMS_EXPORT void *rallocx(void *old, size_t size, int flags);
VMS_EXPORT size_t xallocx(void *block, size_t size, size_t extra, int flags);
VMS_EXPORT void dallocx(void *block, int flags);
VMS_EXPORT void sdallocx(void *block, size_t size, int flags);

enum entry { MALLOCX, RALLOCX, XALLOCX, DALLOCX, SDALLOCX, ENTRIES };
static const char *const names[ENTRIES] = {"mallocx", "rallocx", "xallocx", "dallocx", "sdallocx"};
static void *_Atomic functions[ENTRIES];

static void *plain_mallocx(size_t size, int flags)
{
    int alignment_bits = flags & ALIGNMENT_BITS;
    void *block = vms_hooks_allocate(size, alignment_bits ? (size_t)1 << alignment_bits : 0);
    return block && flags & ZEROED ? memset(block, 0, malloc_usable_size(block)) : block;
}

static void *plain_rallocx(void *old, size_t size, int flags)
{
    void *block = plain_mallocx(size, flags);
    if (block) {
        size_t old_size = malloc_usable_size(old);
        memcpy(block, old, size < old_size ? size : old_size);
        vms_hooks_release(old);
    }
    return block;
}

static size_t plain_xallocx(void *block, size_t size, size_t extra, int flags)
{
    (void)size, (void)extra, (void)flags;
    return malloc_usable_size(block);
}

static void plain_dallocx(void *block, int flags)
{
    (void)flags;
    vms_hooks_release(block);
}

static void plain_sdallocx(void *block, size_t size, int flags)
{
    (void)size;
    plain_dallocx(block, flags);
}

void vms_jemalloc_hooks_prepare(void)
{
    for (enum entry entry = 0; entry < ENTRIES; entry++)
        functions[entry] = vms_hooks_next(names[entry]);
}

/* A plugin may have brought jemalloc with it. All are chosen together, so that they agree on the allocator. */
static void *next_function(enum entry wanted)
{
    void *const plain[ENTRIES] = {plain_mallocx, plain_rallocx, plain_xallocx, plain_dallocx, plain_sdallocx};
    vms_hooks_prepare();
    for (enum entry entry = 0; entry < ENTRIES && !functions[ENTRIES - 1]; entry++) {
        void *function = vms_hooks_find_in("libjemalloc.so.2", names[entry]);
        functions[entry] = function ? function : plain[entry];
    }
    return functions[wanted];
}

#define NEXT(name, entry) ((__typeof__(&(name)))next_function(entry))

void *mallocx(size_t size, int flags)
{
    void *block = NEXT(mallocx, MALLOCX)(size, flags);
    vms_record_allocation(block, size, VMS_HOOK_FRAME);
    return block;
}

void *rallocx(void *old, size_t size, int flags)
{
    uint32_t move = vms_record_move_begin(old);
    void *block = NEXT(rallocx, RALLOCX)(old, size, flags);
    if (block)
        vms_record_move_end(move, block, size, VMS_HOOK_FRAME);
    else
        vms_record_move_cancel(move);
    return block;
}

size_t xallocx(void *block, size_t size, size_t extra, int flags)
{
    uint32_t move = vms_record_move_begin(block);
    size_t usable = NEXT(xallocx, XALLOCX)(block, size, extra, flags);
    if (usable >= size)
        vms_record_move_end(move, block, usable - size < extra ? usable : size + extra, VMS_HOOK_FRAME);
    else
        vms_record_move_cancel(move);
    return usable;
}

void dallocx(void *block, int flags)
{
    vms_record_free(block);
    NEXT(dallocx, DALLOCX)(block, flags);
}

void sdallocx(void *block, size_t size, int flags)
{
    vms_record_free(block);
    NEXT(sdallocx, SDALLOCX)(block, size, flags);
}
