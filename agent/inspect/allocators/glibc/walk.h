/* The live blocks of glibc's malloc, from the memory of a 64-bit process and without symbols. It knows the layouts of
 * versions 2.27 to 2.43. The memory may be corrupt or changing: the work is bounded by the sizes of the mappings, and
 * what makes no sense is skipped and counted. */
#pragma once

#include "common/base/spans.h"

/* The N of the newest glibc 2.N whose source the walk has been checked against. */
#define VMS_NEWEST_GLIBC 43

/* The heaps of thread arenas have this alignment, and with their reserves this size. */
#define VMS_THREAD_HEAP_SIZE (UINT64_C(64) << 20)

struct vms_glibc_process {
    /* Returns how many bytes it read before the first unreadable page. */
    size_t (*read)(void *context, uint64_t address, void *data, size_t size);
    /* The first page from `address` on that has ever been touched, or `end`. */
    uint64_t (*next_touched)(void *context, uint64_t address, uint64_t end);
    void *context;
    uint64_t page_size;
    /* Tidy lists. */
    vms_spans data;      /* the C library's variables */
    vms_spans anonymous; /* all private, writable memory without a file */
    struct vms_address_span brk_heap;
};

struct vms_glibc_block {
    uint64_t address;
    uint64_t size; /* as malloc_usable_size gives it */
    uint64_t first_word;
};

/* Zeroed is empty. */
struct vms_glibc_heap {
    VMS_VEC(struct vms_glibc_block) blocks; /* by address */
    uint64_t system_bytes;                  /* all that the allocator holds */
    uint64_t unwalked_bytes;                /* of those */
    size_t caches;                          /* of threads, as far as they have a known layout */
    bool has_unknown_caches;                /* their blocks count as live */
    bool has_counted_mappings;              /* the separately mapped blocks were compared with glibc's own count */
    size_t unsound_lists;                   /* of free chunks: corrupt or being changed, so some count as live */
    vms_spans records;                      /* the allocator's own, of which nearly every call changes one */
};

enum vms_glibc_outcome {
    VMS_GLIBC_WALKED,
    VMS_GLIBC_ABSENT, /* no main arena of a known layout */
    VMS_GLIBC_UNUSED, /* it has never allocated */
};

enum vms_glibc_outcome vms_glibc_walk(const struct vms_glibc_process *process, struct vms_glibc_heap *heap);
/* The arenas of a glibc that is newer than the walk may fit while the rest does not. Returns what fails to confirm that
 * it does, or NULL. A heap that changed during the walk need not add up. */
const char *vms_glibc_misfit(const struct vms_glibc_heap *heap, bool is_of_one_instant);
void vms_glibc_heap_deinit(struct vms_glibc_heap *heap);

/* Gives the main arena's record, whose links point into blocks, and the parts of the brk heap that are the arena's.
 * The program may have taken the rest with sbrk itself. The live blocks, ascending, spare it most of a walk. */
void vms_glibc_main_arena_memory(const struct vms_glibc_process *process, const vms_spans *blocks,
                                 struct vms_address_span *record, vms_spans *brk_parts);
/* Whether a block at this address has a mapping to itself. */
bool vms_glibc_is_mapped_block(const struct vms_glibc_process *process, uint64_t address);
bool vms_glibc_starts_thread_heap(const struct vms_glibc_process *process, uint64_t address);
