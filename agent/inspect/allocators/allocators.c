#include "agent/inspect/allocators/allocators.h"

#include "agent/inspect/allocators/glibc/glibc.h"

#define WITHOUT_WALKER(its_name, library)                      \
    &(const struct vms_allocator)                              \
    {                                                          \
        .name = (its_name), .libraries = (const char *const[]) \
        {                                                      \
            (library), NULL                                    \
        }                                                      \
    }

const struct vms_allocator *const vms_allocators[] = {
    &vms_glibc_allocator,
    WITHOUT_WALKER("jemalloc", "libjemalloc"),
    WITHOUT_WALKER("tcmalloc", "libtcmalloc"),
    WITHOUT_WALKER("mimalloc", "libmimalloc"),
    WITHOUT_WALKER("tbbmalloc", "libtbbmalloc"),
    WITHOUT_WALKER("snmalloc", "libsnmalloc"),
    WITHOUT_WALKER("Hoard", "libhoard"),
    WITHOUT_WALKER("AddressSanitizer", "libasan"),
    WITHOUT_WALKER("ThreadSanitizer", "libtsan"),
    WITHOUT_WALKER("musl", "ld-musl"),
    WITHOUT_WALKER("libmalloc", "libsystem_malloc"), /* it walks its own zones: agent/capture/darwin/zones.h */
    NULL,
};

const char vms_default_allocator_name[] = VMS_GLIBC_NAME;

const struct vms_allocator *vms_allocator_of_library(const char *path)
{
    const struct vms_allocator *const *allocator = vms_allocators;
    while (*allocator && !vms_is_among_libraries(path, (*allocator)->libraries))
        allocator++;
    return *allocator;
}

bool vms_is_c_library(const char *path)
{
    const struct vms_allocator *allocator = vms_allocator_of_library(path);
    return allocator && allocator->is_in_c_library;
}
