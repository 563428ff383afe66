/* glibc's structures, and what the steps of a walk share. */
#pragma once

#include "agent/inspect/allocators/allocator.h"
#include "agent/target/page_cursor.h"
#include "common/base/map.h"
#include "common/base/memory.h"

/* The heaps of thread arenas have this alignment, and with their reserves this size. */
#define VMS_THREAD_HEAP_SIZE (UINT64_C(64) << 20)

enum {
    VMS_CHUNK_PREVIOUS_IN_USE = 1,
    VMS_CHUNK_MAPPED = 2,
    VMS_CHUNK_IN_THREAD_ARENA = 4,
    VMS_CHUNK_FLAGS = 7,
    VMS_CHUNK_HEADER = 16,  /* also their alignment */
    VMS_CHUNK_OVERHEAD = 8, /* a chunk in use borrows the first word of the next header */
    VMS_SMALLEST_CHUNK = 32,
    VMS_FAST_BINS = 10,
    VMS_BINS = 127,
};

struct vms_glibc_chunk {
    uint64_t previous_size; /* if that chunk is free; for a mapped chunk, the distance from its mapping's start */
    uint64_t size;          /* with flags */
};

/* Version 2.43 lacks the fields from `has_fast_chunks` to `fast_bins`. */
struct vms_glibc_arena {
    uint32_t lock, flags, has_fast_chunks, padding;
    uint64_t fast_bins[VMS_FAST_BINS];
    uint64_t top, last_remainder;
    struct {
        uint64_t first, last;
    } bins[VMS_BINS];
    uint32_t bin_map[4];
    uint64_t next, next_free, attached_threads, system_bytes, most_system_bytes;
};

/* A run of chunks that ends with an arena's top, or with fence posts. */
struct vms_glibc_segment {
    uint64_t start, end;
    bool in_thread_arena;
};

struct vms_glibc_walk {
    struct vms_target *target;
    uint64_t page_size;
    struct vms_page_cursor pages;
    vms_spans data;      /* the C library's variables */
    vms_spans anonymous; /* all private, writable memory without a file */
    struct vms_address_span brk_heap;
    vms_spans huge_mappings; /* of hugetlb pages, each apart, as it was made */

    struct vms_heap *heap;
    uint64_t bytes_left; /* the bytes that may still be read */
    uint8_t *window;
    uint64_t window_start, window_size;

    VMS_VEC(struct vms_glibc_segment) segments; /* by address */
    VMS_VEC(uint64_t) arenas;                   /* the main one first */
    uint64_t main_start;                        /* of the brk heap, as the allocator knows it; 0 if unknown */
    bool lacks_fast_bins;
    bool is_set_up;            /* the main arena has its top, as it has from the start since version 2.42 */
    size_t caches;             /* of threads, as far as they have a known layout */
    bool has_counted_mappings; /* the separately mapped blocks were compared with glibc's own count */
    vms_spans foreign;         /* within the main segment, what the program took with sbrk itself */
};

/* memory.c */
extern const char *const vms_glibc_libraries[];
void vms_glibc_walk_init(struct vms_glibc_walk *walk, struct vms_target *target, const struct vms_memory_map *map,
                         struct vms_heap *heap);
void vms_glibc_walk_deinit(struct vms_glibc_walk *walk);
/* Both are all or nothing. The second reads ahead, up to `limit`, and may give what it read before. */
bool vms_glibc_read(struct vms_glibc_walk *walk, uint64_t address, void *data, size_t size);
bool vms_glibc_read_ahead(struct vms_glibc_walk *walk, uint64_t address, void *data, size_t size, uint64_t limit);

/* arenas.c. Finding the main arena, which gives 0 if there is none, tells the layout that the others go by. */
uint64_t vms_glibc_find_main_arena(struct vms_glibc_walk *walk);
size_t vms_glibc_arena_size(const struct vms_glibc_walk *walk);
bool vms_glibc_read_arena(struct vms_glibc_walk *walk, uint64_t address, struct vms_glibc_arena *arena);
void vms_glibc_add_main_segment(struct vms_glibc_walk *walk, uint64_t main_arena);
/* Lists all arenas and their segments. */
void vms_glibc_find_segments(struct vms_glibc_walk *walk, uint64_t main_arena);
bool vms_glibc_starts_thread_heap(struct vms_target *target, uint64_t address);
/* chunks.c and mapped.c add blocks. The first takes the segment's chunks that start within `part`. */
void vms_glibc_walk_chunks(struct vms_glibc_walk *walk, const struct vms_glibc_segment *segment,
                           struct vms_address_span part);
void vms_glibc_add_mapped_blocks(struct vms_glibc_walk *walk);
bool vms_glibc_is_mapped_block(struct vms_target *target, uint64_t address);
/* thread_storage.c. Sets the key of each word that a thread keeps beside its arena's address. */
void vms_glibc_find_words_beside_arenas(struct vms_glibc_walk *walk, struct vms_map *found);
/* caches.c. The blocks are in order. */
void vms_glibc_drop_cached_blocks(struct vms_glibc_walk *walk);

/* own_memory.c, as in struct vms_allocator. */
void vms_glibc_list_memory(struct vms_target *target, const struct vms_memory_map *map, const vms_spans *blocks,
                           struct vms_allocator_memory *out);
void vms_glibc_find_thread_heaps(struct vms_target *target, const struct vms_memory_map *map,
                                 const struct vms_mapping *mapping, vms_spans *heaps);

/* version.c. The N of glibc 2.N, from the banner in the library's file; 0 if the target has no such library. */
unsigned vms_glibc_version(struct vms_target *target);
