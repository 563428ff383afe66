/* Addresses for the table and for private memory.
 *
 * Reserving gigabytes would count against a limit on address space, which a program may set at any time, and against
 * the one on locked memory. So each part starts as a small mapping, far from other mappings, and grows in place.
 * Growing by mremap needs no descriptor and keeps that mapping's advice. */
#include "agent/recorder/library/linux/space.h"

#include <errno.h>
#include <unistd.h>

#include "agent/recorder/library/linux/kernel.h"
#include "agent/recorder/library/state.h"
#include "agent/recorder/library/writer.h"

enum { PARTS = 1 + VMS_AREA_PLACES, PLACES = 16, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };

static char *private_start;
static char *parts[PARTS]; /* the table's header, then its areas */
static uintptr_t next_place, place_distance;
static bool strict_overcommit;

VMS_OWN_FRAME static bool advise(void *start, size_t size, long advice)
{
    return VMS_KERNEL(SYS_madvise, (long)start, (long)size, advice) == 0;
}

static void unmap(void *start, size_t size)
{
    VMS_KERNEL(SYS_munmap, (long)start, (long)size);
}

/* Exactly at `place`, unless that is NULL. Readers know private memory by its advice. */
static void *map_part(char *place, size_t size, long flags, int fd, uint64_t offset)
{
    char *start = (char *)VMS_KERNEL(SYS_mmap, (long)place, (long)size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE,
                                     fd, (long)offset);
    if (start == MAP_FAILED)
        return NULL;
    if (place && start != place) {
        unmap(start, size);
        return NULL;
    }
    advise(start, size, MADV_DONTDUMP);
    if (flags & MAP_PRIVATE) {
        advise(start, size, MADV_RANDOM);
        advise(start, size, MADV_NOHUGEPAGE);
    }
    return start;
}

static bool overcommit_is_strict(void)
{
    char mode = 0;
    long fd = VMS_KERNEL(SYS_openat, AT_FDCWD, (long)"/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        VMS_KERNEL(SYS_read, fd, (long)&mode, sizeof mode);
        VMS_KERNEL(SYS_close, fd);
    }
    return mode == '2';
}

/* The kernel wipes it, so that holds for a fork that passes no hook too. */
_Atomic uint32_t *vms_os_word_wiped_by_fork(void)
{
    size_t size = (size_t)getpagesize();
    void *page = map_part(NULL, size, PRIVATE, -1, 0);
    return page && advise(page, size, MADV_WIPEONFORK) ? page : NULL;
}

/* The kernel hands out addresses next to the libraries. An eighth of the way down from them is terabytes off on usual
 * systems, is as random as they are, and is still above the executable and its heap. The table lies just below,
 * and readers look no higher. A child takes the place after its parent's. */
void *vms_os_reserve_private(uint64_t size)
{
    uintptr_t libraries = (uintptr_t)&private_start;
    if (!place_distance) {
        strict_overcommit = overcommit_is_strict();
        place_distance = libraries / 128 > 4 * size ? libraries / 128 : 4 * size;
    }
    for (int attempt = 0; attempt < PLACES; attempt++) {
        uintptr_t place = libraries - libraries / 8 - next_place++ % PLACES * place_distance;
        private_start = map_part((char *)(place & -(uintptr_t)VMS_COMMIT_UNIT), VMS_COMMIT_UNIT, PRIVATE, -1, 0);
        if (private_start)
            break;
    }
    return private_start;
}

/* Readers take the header for the process's table, so it comes last, and a child does not inherit it. */
void *vms_space_map_table(int fd, uint64_t size)
{
    char *table = parts[0] = private_start - size;
    for (enum vms_table_area_kind kind = 0; kind < VMS_AREA_PLACES; kind++)
        parts[1 + kind] = table + vms_area_offset(size, kind);
    size_t left = PARTS;
    while (left && map_part(parts[left - 1], VMS_COMMIT_UNIT, MAP_SHARED, fd, (uint64_t)(parts[left - 1] - table)))
        left--;
    if (!left && advise(table, VMS_COMMIT_UNIT, MADV_DONTFORK))
        return table;
    while (left < PARTS)
        unmap(parts[left++], VMS_COMMIT_UNIT);
    return NULL;
}

static bool is_start_of_part(const char *start)
{
    for (size_t i = 0; i < PARTS; i++)
        if (start == parts[i])
            return true;
    return start == private_start;
}

VMS_OWN_FRAME static bool resize(char *start, size_t size, size_t new_size)
{
    if (size == new_size || VMS_KERNEL(SYS_mremap, (long)start, (long)size, (long)new_size) != -1)
        return true;
    if (vms_kernel_refused())
        vms_state_add_flag(VMS_TABLE_STOPPED);
    return false;
}

bool vms_os_commit(void *start, size_t size, bool populate)
{
    char *last_unit = is_start_of_part(start) ? start : (char *)start - VMS_COMMIT_UNIT;
    size_t grown = (size_t)((char *)start + size - last_unit);
    if (!resize(last_unit, VMS_COMMIT_UNIT, grown))
        return false;
    /* Shared pages are charged when they are touched, and a refusal then is fatal. Here it is only an error. Kernels
     * before 5.14 lack the call. */
    populate |= strict_overcommit && (char *)start < private_start;
    if (!populate || advise(start, size, MADV_POPULATE_WRITE) || errno == EINVAL || vms_kernel_refused())
        return true;
    resize(last_unit, grown, VMS_COMMIT_UNIT);
    return false;
}

size_t vms_os_discard(void *start, size_t size)
{
    uintptr_t page = (uintptr_t)getpagesize();
    uintptr_t first = ((uintptr_t)start + page - 1) & -page, end = ((uintptr_t)start + size) & -page;
    return first < end && advise((void *)first, end - first, MADV_DONTNEED) ? end - first : 0;
}

/* Nothing is reserved, and the program may have mapped something of its own there. */
void vms_os_release(void *start, size_t committed, size_t reserved)
{
    (void)reserved;
    unmap(start, committed);
}

bool vms_os_replace_with_zeros(void *start, size_t size)
{
    return map_part(start, size, PRIVATE | MAP_FIXED, -1, 0) != NULL;
}

bool vms_os_is_mapped(uint64_t start, uint64_t size)
{
    return VMS_KERNEL(SYS_msync, (long)start, (long)size, MS_ASYNC) == 0 || errno != ENOMEM;
}
