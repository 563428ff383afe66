/* Addresses for the table and for private memory.
 *
 * Reserving gigabytes would count against a limit on address space, which a program may set at any time, and against
 * the one on locked memory. So each part is only a small seed, far from other mappings, and grows in place. Growing by
 * mremap needs no descriptor and keeps the seed's advice. The calls go straight to the kernel, past the hooks. */
#include "agent/recorder/preload/linux/space.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/recorder/preload/writer.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum { SEEDS = 2 + VMS_AREA_KINDS, PLACES = 8 };

/* A child of fork finds these as they were, and the addresses free again. */
static char *private_start, *table_start;
static char *seeds[SEEDS];
static bool strict_overcommit;

static bool plant(char *place, int flags, int fd, uint64_t offset)
{
    char *seed = (char *)syscall(SYS_mmap, place, (size_t)VMS_COMMIT_UNIT, (long)(PROT_READ | PROT_WRITE),
                                 (long)(flags | MAP_NORESERVE), (long)fd, offset);
    if (seed == place)
        madvise(seed, VMS_COMMIT_UNIT, MADV_DONTDUMP);
    else if (seed != MAP_FAILED)
        syscall(SYS_munmap, seed, (size_t)VMS_COMMIT_UNIT);
    return seed == place;
}

/* The kernel wipes it in a child, so that holds for _Fork and a bare clone too, which run no fork handlers. Readers
 * know the memory by this advice together. */
static bool plant_private(char *place)
{
    if (!plant(place, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))
        return false;
    madvise(place, VMS_COMMIT_UNIT, MADV_RANDOM);
    madvise(place, VMS_COMMIT_UNIT, MADV_NOHUGEPAGE);
    return madvise(place, VMS_COMMIT_UNIT, MADV_WIPEONFORK) == 0;
}

static bool overcommit_is_strict(void)
{
    char mode = 0;
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        syscall(SYS_read, fd, &mode, sizeof mode);
        syscall(SYS_close, fd);
    }
    return mode == '2';
}

/* The kernel hands out addresses next to the libraries. An eighth of the way down from them is terabytes off on usual
 * systems, is as random as they are, and is still above the executable and its heap. The table lies just below,
 * and readers look no higher. */
void *vms_os_reserve_private(uint64_t size)
{
    uintptr_t libraries = (uintptr_t)&private_start;
    (void)size;
    strict_overcommit = overcommit_is_strict();
    for (uintptr_t i = 0; i < PLACES; i++) {
        char *place = (char *)((libraries - libraries / 8 - i * (libraries / 128)) & -(uintptr_t)VMS_COMMIT_UNIT);
        if (plant_private(place))
            return private_start = place;
    }
    return NULL;
}

/* Private memory grows from a second seed that a child does not inherit, so that a child starts as its parent did. */
void *vms_space_plant_table(int fd, uint64_t size)
{
    table_start = private_start - size;
    seeds[0] = private_start + VMS_COMMIT_UNIT;
    seeds[1] = table_start;
    for (enum vms_table_area_kind kind = 0; kind < VMS_AREA_KINDS; kind++)
        seeds[2 + kind] = table_start + vms_area_offset(size, kind);
    for (size_t i = 0; i < SEEDS; i++) {
        bool planted =
            i ? plant(seeds[i], MAP_SHARED, fd, (uint64_t)(seeds[i] - table_start)) : plant_private(seeds[i]);
        if (!planted || madvise(seeds[i], VMS_COMMIT_UNIT, MADV_DONTFORK) != 0)
            return NULL;
    }
    return table_start;
}

static bool is_seed(const char *start)
{
    for (size_t i = 0; i < SEEDS; i++)
        if (start == seeds[i])
            return true;
    return start == private_start;
}

bool vms_os_commit(void *start, size_t size, bool populate)
{
    char *last_unit = is_seed(start) ? start : (char *)start - VMS_COMMIT_UNIT;
    size_t grown = (size_t)((char *)start + size - last_unit);
    if (grown > VMS_COMMIT_UNIT && syscall(SYS_mremap, last_unit, (size_t)VMS_COMMIT_UNIT, grown, 0L) == -1)
        return false;
    /* Shared pages are charged when they are touched, and a refusal then is fatal. Here it is only an error. Kernels
     * before 5.14 lack the call. */
    populate |= strict_overcommit && (char *)start < private_start;
    if (!populate || madvise(start, size, MADV_POPULATE_WRITE) == 0 || errno == EINVAL)
        return true;
    syscall(SYS_mremap, last_unit, grown, (size_t)VMS_COMMIT_UNIT, 0L);
    return false;
}

size_t vms_os_discard(void *start, size_t size)
{
    uintptr_t page = (uintptr_t)getpagesize();
    uintptr_t first = ((uintptr_t)start + page - 1) & -page, end = ((uintptr_t)start + size) & -page;
    return first < end && madvise((void *)first, end - first, MADV_DONTNEED) == 0 ? end - first : 0;
}
