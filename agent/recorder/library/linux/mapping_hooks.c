/* mmap, munmap, mprotect and mremap. glibc maps its heaps and thread stacks without passing through these, and the
 * calls of any other allocator are known by their return address. */
#include <sys/mman.h>
#include <unistd.h>

#include "agent/recorder/library/linux/hooks.h"
#include "agent/recorder/library/linux/next.h"
#include "agent/recorder/library/record.h"

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

#define PROGRAM_CALLED vms_hooks_called_by_program(__builtin_return_address(0))

static struct vms_address_range pages_of(const void *start, size_t size)
{
    uintptr_t page = (uintptr_t)getpagesize();
    return (struct vms_address_range){(uintptr_t)start, ((uintptr_t)start + size + page - 1) & -page};
}

static enum vms_mapping_use use_of(int protection)
{
    return protection & (PROT_READ | PROT_WRITE | PROT_EXEC) ? VMS_MAPPING_ACCESSIBLE : VMS_MAPPING_RESERVED;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's own names are reserved ones

VMS_EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    vms_hooks_prepare();
    void *start = vms_next.mmap(address, size, protection, flags, fd, offset);
    if (start != MAP_FAILED && flags & (MAP_ANONYMOUS | MAP_FIXED) && PROGRAM_CALLED) {
        struct vms_mapping_change change = {.mapped = pages_of(start, size),
                                            .use = flags & MAP_ANONYMOUS ? use_of(protection) : VMS_MAPPING_OTHER};
        vms_record_mapping_change(&change, VMS_HOOK_FRAME);
    }
    return start;
}

VMS_EXPORT void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

VMS_EXPORT int munmap(void *address, size_t size)
{
    vms_hooks_prepare();
    struct vms_mapping_change change = {.unmapped = pages_of(address, size), .mark = vms_record_mapping_mark()};
    int result = vms_next.munmap(address, size);
    if (result == 0 && change.mark && PROGRAM_CALLED)
        vms_record_mapping_change(&change, VMS_HOOK_FRAME);
    return result;
}

VMS_EXPORT int mprotect(void *address, size_t size, int protection)
{
    vms_hooks_prepare();
    struct vms_mapping_change change = {.protected = pages_of(address, size), .use = use_of(protection)};
    int result = vms_next.mprotect(address, size, protection);
    if (result == 0 && vms_record_mapping_mark() && PROGRAM_CALLED)
        vms_record_mapping_change(&change, VMS_HOOK_FRAME);
    return result;
}

/* A variadic function would save every register on the stack, which may be small. */
VMS_EXPORT void *mremap_hook(void *old, size_t old_size, size_t size, int flags, void *wanted) __asm__("mremap");

void *mremap_hook(void *old, size_t old_size, size_t size, int flags, void *wanted)
{
    vms_hooks_prepare();
    struct vms_mapping_change change = {.mark = vms_record_mapping_mark()};
    bool recorded = change.mark && PROGRAM_CALLED;
    if (recorded && old_size) /* without a size it makes a second view of shared memory */
        change.use = vms_record_mapping_use(old);
    void *start = vms_next.mremap(old, old_size, size, flags, wanted);
    if (recorded && start != MAP_FAILED) {
        change.unmapped = pages_of(old, flags & MREMAP_DONTUNMAP ? 0 : old_size);
        change.mapped = pages_of(start, size);
        vms_record_mapping_change(&change, VMS_HOOK_FRAME);
    }
    return start;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
