/* What the agent knows of one allocator. A walker is a folder here that defines such a structure, and a row in
 * allocators.c. The memory that it reads may be corrupt or changing: its work is bounded by the sizes of the mappings,
 * and what makes no sense is skipped and counted. */
#pragma once

#include "agent/target/target.h"
#include "common/base/spans.h"

struct vms_heap_block {
    uint64_t address;
    uint64_t size; /* as malloc_usable_size gives it */
    uint64_t first_word;
};
typedef VMS_VEC(struct vms_heap_block) vms_heap_blocks;

/* What a walk of one allocator finds. Zeroed is empty. */
struct vms_heap {
    vms_heap_blocks blocks;  /* the live ones, ascending */
    uint64_t system_bytes;   /* all that the allocator holds */
    uint64_t unwalked_bytes; /* of those */
    size_t unsound_lists;    /* of free blocks: corrupt or being changed, so some count as live */
    bool has_unknown_caches; /* of threads; their blocks count as live */
    const char *unconfirmed; /* a constant that says which second fact about the layout was not found, or NULL */
    vms_spans records;       /* the allocator's own, of which nearly every call changes one */
    /* Only for an allocator that nests: the memory that it has taken from another, or mapped. Each block of an earlier
     * row that overlaps it is replaced by this heap's. */
    vms_spans arenas;
};

/* What a search for leaks must not take for the program's own variables. In any order. */
struct vms_allocator_memory {
    vms_spans heaps;        /* where it keeps blocks, free or live */
    vms_spans metadata;     /* its records elsewhere, as far as they point into blocks */
    bool blocks_may_adjoin; /* it puts no header between them */
};

/* Each function is optional. One that has none is known only by its libraries. */
struct vms_allocator {
    const char *name;             /* as `heap.source` shows it */
    const char *const *libraries; /* how the names of its files start, ending with NULL */
    bool is_in_c_library;         /* so that its being loaded does not mean that it is used */

    /* For an allocator that can be linked in: whether it is worth looking for when none of its libraries is loaded. */
    bool (*detect)(struct vms_target *target, const struct vms_memory_map *map);
    /* Fills an empty heap. It fails with VMS_ERR_NOT_FOUND if the allocator is absent or unused, and with another code
     * if it has blocks that cannot be listed. The caller adds the hint. */
    bool (*walk)(struct vms_target *target, const struct vms_memory_map *map, struct vms_heap *heap,
                 struct vms_error *why);
    /* Whether to believe a walk, once it is known whether the heap changed during it. */
    bool (*check)(struct vms_target *target, const struct vms_heap *heap, bool is_of_one_instant,
                  struct vms_error *why);

    /* Adds its own memory. The map is measured, and `blocks` are the live ones of all allocators, ascending. */
    void (*list_memory)(struct vms_target *target, const struct vms_memory_map *map, const vms_spans *blocks,
                        struct vms_allocator_memory *out);
    /* Whether a block outside those heaps is its own all the same, in a mapping to itself. */
    bool (*owns_mapped_block)(struct vms_target *target, uint64_t address);
    /* For naming regions: appends each heap that starts in this anonymous mapping of the map, with the addresses that
     * are reserved for it. It brings no page into memory. The target is NULL if there is only a map. */
    void (*find_reserved_heaps)(struct vms_target *target, const struct vms_memory_map *map,
                                const struct vms_mapping *mapping, vms_spans *heaps);
};

void vms_heap_deinit(struct vms_heap *heap);
/* Both are ascending. It costs least if `added` is the shorter. */
void vms_heap_blocks_merge(vms_heap_blocks *blocks, const vms_heap_blocks *added);

bool vms_is_among_libraries(const char *path, const char *const *libraries);
/* The file name of one of its libraries that is mapped, or NULL. It lasts as long as the map. */
const char *vms_allocator_mapped_library(const struct vms_allocator *allocator, const struct vms_memory_map *map);
/* Whether one is, or else `detect` says so. */
bool vms_allocator_may_be_in(const struct vms_allocator *allocator, struct vms_target *target,
                             const struct vms_memory_map *map);
