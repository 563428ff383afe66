/* Holds a block from each of the allocator's entry points, and frees one through each way of freeing. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdint.h>

#include "tests/targets/recorded.h"

#define VIA(name, call)                    \
    SEPARATE static void *via_##name(void) \
    {                                      \
        void *block = used(call);          \
        REQUIRE(block);                    \
        return block;                      \
    }

static volatile size_t too_large = SIZE_MAX / 2, nothing;
static void *(*mallocx)(size_t, int);
static void *(*rallocx)(void *, size_t, int);
static void (*dallocx)(void *, int);
static void (*sdallocx)(void *, size_t, int);

HOLDER(then_released, 50)
HOLDER(kept_by_failed_realloc, 60)
VIA(malloc, malloc(101))
VIA(empty_malloc, malloc(nothing))
VIA(calloc, calloc(6, 17))
VIA(realloc, realloc(then_released(), 100003))
VIA(shrinking_realloc, realloc(then_released(), 4))
VIA(reallocarray, reallocarray(then_released(), 5, 21))
VIA(aligned_alloc, aligned_alloc(64, 128))
VIA(memalign, memalign(256, 107))
VIA(valloc, valloc(108))
VIA(mallocx, mallocx(110, 0))
VIA(rallocx, rallocx(then_released(), 111, 0))

SEPARATE static void via_posix_memalign(void)
{
    void *block;
    REQUIRE(posix_memalign(&block, 512, 109) == 0 && (uintptr_t)used(block) % 512 == 0);
}

static void use_extensions(void)
{
    mallocx = dlsym(RTLD_DEFAULT, "mallocx");
    rallocx = dlsym(RTLD_DEFAULT, "rallocx");
    dallocx = dlsym(RTLD_DEFAULT, "dallocx");
    sdallocx = dlsym(RTLD_DEFAULT, "sdallocx");
    if (!mallocx)
        return;
    via_mallocx();
    via_rallocx();
    dallocx(then_released(), 0);
    sdallocx(then_released(), 50, 0);
}

int main(void)
{
    void *(*const holders[])(void) = {via_malloc,        via_empty_malloc,      via_calloc,
                                      via_realloc,       via_shrinking_realloc, via_reallocarray,
                                      via_aligned_alloc, via_memalign,          via_valloc};
    for (size_t i = 0; i < sizeof holders / sizeof *holders; i++)
        holders[i]();
    via_posix_memalign();
    use_extensions();

    free(used(realloc(then_released(), nothing)));
    REQUIRE(!used(realloc(kept_by_failed_realloc(), too_large)));
    REQUIRE(!used(reallocarray(NULL, too_large, 4)) && errno == ENOMEM);
    REQUIRE(!used(malloc(too_large)));

    /* The allocator's own figure shows whose block it is. glibc gives out the whole of a free chunk that is too small
     * to split, so the first few may be larger. */
    size_t smallest = SIZE_MAX;
    for (int i = 0; i < 32; i++) {
        size_t size = malloc_usable_size(used(malloc(1)));
        smallest = size < smallest ? size : smallest;
    }
    dprintf(STDOUT_FILENO, "usable %zu\n", smallest);
    pause_at("ready");
    return EXIT_SUCCESS;
}
