/* The library's own state, and the parts that work on it. It all lives in private memory that a child of fork finds
 * zeroed, so a child never inherits a held lock or a way to its parent's table. */
#pragma once

#include "agent/recorder/preload/lock.h"
#include "agent/recorder/preload/record.h"

#define VMS_RARELY(condition) __builtin_expect(!!(condition), 0)
#define VMS_SLOW_PATH __attribute__((noinline))
#define VMS_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* Private memory is handed out in these units, and named by their number. */
enum { VMS_PRIVATE_UNIT = 64 };
/* The number of locks that a change of mappings may need. */
enum { VMS_MAPPING_LOCKS = 5 };
enum { VMS_DISPLACEMENTS = 8 };

enum vms_writer_state { VMS_WRITER_NEW, VMS_WRITER_STARTING, VMS_WRITER_RUNNING, VMS_WRITER_FAILED };

struct vms_writer { // NOLINT(clang-analyzer-optin.performance.Padding): each lock has its own cache line
    /* Read by every hook, and seldom written. */
    _Atomic enum vms_writer_state state;
    _Atomic uint32_t renames;
    struct vms_table *table;
    struct vms_table_block *blocks;
    struct vms_table_stack *stacks;
    struct vms_table_thread *threads;
    struct vms_stack_index *_Atomic stack_index;
    struct vms_code_cache *_Atomic code_cache; /* the unwinder's, under image_lock */

    _Alignas(64) vms_lock memory_lock;
    uint64_t private_size, private_used, private_committed;
    uint64_t committed[VMS_AREA_KINDS];

    _Alignas(64) vms_lock pool_lock;
    uint32_t free_batches, free_thread_entries;
    struct vms_thread *idle_threads;

    _Alignas(64) vms_lock stack_lock;
    uint32_t outermost_frames;
    vms_lock image_lock;

    _Alignas(64) struct vms_piece *pieces; /* under the mapping shard's lock */
    struct vms_piece *free_pieces;
    _Atomic uint64_t mapping_serial;
    _Atomic uint32_t stuck_at[VMS_MAPPING_LOCKS];

    /* The latest addresses at which a block replaced one that was not freed, with its thread; under the shard's lock.
     */
    uint64_t displacements[VMS_TABLE_SHARDS][VMS_DISPLACEMENTS];
};

_Static_assert(sizeof(struct vms_writer) <= VMS_COMMIT_UNIT, "only that much is committed for it");

/* What one thread works with. When the thread ends, another takes it over with its records. */
struct vms_thread {
    struct vms_writer *writer;
    struct vms_thread *next_idle;
    uint64_t word; /* the thread's, to restore on leaving */
    int saved_errno;
    bool borrowed; /* for one call */

    uint32_t entry, renames_seen;
    uint64_t entry_blocks; /* those that it allocated under this entry, less those that it freed itself */
    int64_t unflushed_bytes, unflushed_limit;
    uint64_t sample_credit, random;

    uint32_t free_records, free_count, spare_batch;
    uint32_t oldest_retired, newest_retired;

    uintptr_t stack_low, stack_high; /* the unwinder's: memory known to be readable */
    uint64_t frames[VMS_TABLE_DEEPEST_STACK + 1];
};

/* memory.c */

/* Sets up the table and private memory. The writer is the start of `private_size` reserved bytes. */
bool vms_memory_init(struct vms_writer *writer, uint64_t table_size, uint64_t private_size);
/* The index of `count` new, zeroed items, or 0 if the area is full. */
uint32_t vms_area_take(struct vms_writer *writer, enum vms_table_area_kind kind, uint32_t count);
/* Where the area starts in a table of that size; for VMS_AREA_KINDS, where the last one ends. */
uint64_t vms_area_offset(uint64_t table_size, enum vms_table_area_kind kind);
void *vms_area_start(const struct vms_writer *writer, enum vms_table_area_kind kind);
/* Zeroed, or NULL. Only `touched` bytes of it count as used. */
void *vms_private_take(struct vms_writer *writer, size_t size, size_t touched);
/* The memory stays readable, and may turn to zeros. */
void vms_private_discard(struct vms_writer *writer, void *memory, size_t size);

static inline void *vms_private_at(struct vms_writer *writer, uint32_t unit)
{
    return (char *)writer + (size_t)unit * VMS_PRIVATE_UNIT;
}

static inline uint32_t vms_private_unit(const struct vms_writer *writer, const void *memory)
{
    return (uint32_t)(((const char *)memory - (const char *)writer) / VMS_PRIVATE_UNIT);
}

/* threads.c */

/* NULL if there is no memory. */
struct vms_thread *vms_threads_take(struct vms_writer *writer);
void vms_threads_give_back(struct vms_thread *thread);
/* The calling thread's entry under its present name, with a reference for one block; 0 if there is no room. */
uint32_t vms_threads_refer(struct vms_thread *thread);
/* A further reference to an entry that has one. Returns the entry. */
uint32_t vms_threads_refer_again(struct vms_thread *thread, uint32_t entry);
void vms_threads_unrefer(struct vms_thread *thread, uint32_t entry);

/* pool.c: unused records */

/* 0 if the table is full. */
uint32_t vms_pool_take(struct vms_thread *thread);
void vms_pool_put(struct vms_thread *thread, uint32_t record);
/* Keeps a retired record until its reader has gone. */
void vms_pool_retire(struct vms_thread *thread, uint32_t record);
void vms_pool_reclaim(struct vms_thread *thread, uint64_t lease);

/* records.c */

/* A record that readers cannot see yet, or 0. It has the thread and age of `origin`, unless that is NULL. */
uint32_t vms_records_prepare(struct vms_thread *thread, uint64_t address, uint64_t size, uint32_t stack,
                             const struct vms_table_block *origin);
/* For readers, all that is done with this lease takes effect at the moment of the call. The caller holds a shard's
 * lock throughout. */
uint64_t vms_records_lease(struct vms_thread *thread);
void vms_records_publish(struct vms_thread *thread, uint32_t record, uint32_t flags, uint64_t lease);
void vms_records_end(struct vms_thread *thread, uint32_t record, uint64_t lease);
void vms_records_flush_bytes(struct vms_thread *thread);

/* blocks.c */

/* Starts to fetch what vms_blocks_add will need, so that it arrives while the stack is walked. */
void vms_blocks_expect(struct vms_writer *writer, uint64_t address);
/* Adds a block and, in the same step, ends the detached record `replaced` unless that is 0. */
void vms_blocks_add(struct vms_thread *thread, uint64_t address, uint64_t size, uint32_t stack, uint32_t replaced);
void vms_blocks_remove(struct vms_thread *thread, uint64_t address);
/* Frees the address for another record, while readers still see this one. Returns it, or 0 if there is none.
 * `late` means that the allocator has released it already, so that the record may be another thread's new one. */
uint32_t vms_blocks_detach(struct vms_thread *thread, uint64_t address, bool late);
void vms_blocks_reattach(struct vms_thread *thread, uint32_t record);
void vms_blocks_end_detached(struct vms_thread *thread, uint32_t record);

/* mappings.c */

/* A garbage collector maps memory while it has every other thread suspended, perhaps inside the recorder. */
bool vms_mappings_would_wait_for_ever(struct vms_writer *writer);
void vms_mappings_change(struct vms_thread *thread, const struct vms_mapping_change *change, uint32_t stack);
enum vms_mapping_use vms_mappings_use(struct vms_writer *writer, uint64_t address);

/* stacks.c */

/* The stack in the first `depth` of thread->frames, which it overwrites; 0 if there is no room. */
uint32_t vms_stacks_intern(struct vms_thread *thread, size_t depth);

/* images.c */

/* The index of this image, which is new unless an equal one was loaded at the same address before; 0 if there is no
 * room. The caller holds image_lock. */
uint32_t vms_images_add(struct vms_writer *writer, const struct vms_table_image *image, const char *path);
