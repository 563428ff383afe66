/* The library's own state, and the parts that work on it. A child of fork reads its parent's, and then makes its own
 * at other addresses, so it never waits for a lock that it inherited. */
#pragma once

#include "agent/recorder/library/lock.h"
#include "agent/recorder/library/record.h"

#define VMS_RARELY(condition) __builtin_expect(!!(condition), 0)
#define VMS_SLOW_PATH __attribute__((noinline))
#define VMS_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* Private memory is handed out in these units, and named by their number. */
enum { VMS_PRIVATE_UNIT = 64 };
/* The number of locks that a change of mappings may need. */
enum { VMS_MAPPING_LOCKS = 6 };
enum { VMS_DISPLACEMENTS = 8, VMS_RECENTLY_SAVED = 2048 };

/* A thread's word has its vms_thread's unit in the low half, then these, then the generation that the unit is of. */
#define VMS_WORD_BUSY (UINT64_C(1) << 32)
#define VMS_WORD_EXITED (UINT64_C(1) << 33)
#define VMS_WORD_ONE_BORROW (UINT64_C(1) << 34)
#define VMS_WORD_SETTLED (UINT64_C(1) << 40) /* where the count of borrows overflows to */
#define VMS_WORD_GENERATION_SHIFT 41

/* These only grow, and survive a fork. */
extern _Atomic uint32_t vms_thread_renames __attribute__((visibility("hidden")));
extern _Atomic uint64_t vms_mapping_serial __attribute__((visibility("hidden")));

typedef _Atomic uint32_t vms_pin;

struct vms_extent {
    uint64_t committed, requested; /* they differ during the system call */
};

struct vms_writer { // NOLINT(clang-analyzer-optin.performance.Padding): each lock has its own cache line
    /* Read by every hook, and seldom written. */
    uint64_t blank_word;
    _Atomic uint32_t forks_begun, forks_settled; /* they differ while a child may be copying the table */
    struct vms_table *table;
    struct vms_table_block *blocks;
    struct vms_table_stack *stacks;
    struct vms_table_thread *threads;
    struct vms_stack_index *_Atomic stack_index;
    struct vms_code_cache *_Atomic code_cache; /* the unwinder's, under image_lock */

    _Alignas(64) vms_lock memory_lock;
    uint64_t table_size, private_used;
    struct vms_extent private_extent, extents[VMS_AREA_PLACES];
    uint32_t used[VMS_AREA_KINDS]; /* as in the table, but a child finds these as they were at its fork */

    _Alignas(64) vms_lock pool_lock;
    uint32_t free_batches, free_thread_entries;
    struct vms_thread *idle_threads;

    _Alignas(64) vms_lock stack_lock;
    uint32_t outermost_frames;
    vms_lock image_lock;

    _Alignas(64) struct vms_piece *pieces; /* under the mapping shard's lock */
    struct vms_piece *free_pieces;
    _Atomic uint32_t stuck_at[VMS_MAPPING_LOCKS];

    _Alignas(64) vms_lock journal_lock;
    _Atomic uint32_t forks_ended;
    uint64_t fork_period, journal_length;
    _Atomic uint64_t recently_saved[VMS_RECENTLY_SAVED];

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
    int *errno_at; /* finding it takes a call */
    vms_pin *pin;  /* to let go of on leaving, or NULL */
    int saved_errno;
    bool borrowed; /* for one call */

    uint32_t entry, renames_seen;
    uint64_t entry_blocks; /* those that it allocated under this entry, less those that it freed itself */
    int64_t unflushed_bytes, unflushed_limit;
    uint64_t sample_credit, random;

    uint32_t free_records, free_count, spare_batch;
    uint32_t oldest_retired, newest_retired;

    uintptr_t stack_low, stack_high; /* the unwinder's: memory known to be readable */
    char name[VMS_TABLE_NAME_SIZE];  /* here, since the stack may be small */
    uint64_t frames[VMS_TABLE_DEEPEST_STACK + 1];
};

static inline uint64_t vms_round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}

/* areas.c */

#define VMS_HEADER_SIZE vms_round_up(sizeof(struct vms_table), VMS_COMMIT_UNIT)
/* In a table of that size. */
uint64_t vms_area_offset(uint64_t table_size, enum vms_table_area_kind kind);
uint64_t vms_area_size(uint64_t table_size, enum vms_table_area_kind kind);
void *vms_area_start(const struct vms_writer *writer, enum vms_table_area_kind kind);

/* memory.c */

/* A writer with its table and private memory, or NULL. */
struct vms_writer *vms_memory_create(uint64_t table_size);
/* Unmaps a parent's writer and table from its child. */
void vms_memory_release(struct vms_writer *parent);
/* Instead leaves the writer, and puts zeros of the child's own behind this header in the table's place. */
void vms_memory_abandon(struct vms_writer *parent, const struct vms_table *header);
void vms_memory_empty_areas(struct vms_writer *writer);
/* Makes that many bytes of the area accessible. The caller holds the area's lock. */
bool vms_area_commit(struct vms_writer *writer, enum vms_table_area_kind kind, uint64_t size);
/* The index of `count` new, zeroed items, or 0 if the area is full. */
uint32_t vms_area_take(struct vms_writer *writer, enum vms_table_area_kind kind, uint32_t count);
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

/* journal.c */

void vms_journal_before_fork(struct vms_writer *writer);
void vms_journal_after_fork(struct vms_writer *writer);
void vms_journal_save(struct vms_writer *writer, uint32_t record);

static inline bool vms_journal_is_open(const struct vms_writer *writer)
{
    return VMS_RARELY(atomic_load_explicit(&writer->forks_begun, memory_order_relaxed) !=
                      atomic_load_explicit(&writer->forks_settled, memory_order_relaxed));
}

/* Before each change of a record's life. */
static inline void vms_journal_note(struct vms_writer *writer, uint32_t record)
{
    if (vms_journal_is_open(writer))
        vms_journal_save(writer, record);
}

/* These are the child's. It is not expected if it was forked past the hooks. */
bool vms_journal_expects_child(const struct vms_writer *parent);
/* Takes a copy of the parent's records back to the fork. False if the journal does not reach that far. */
bool vms_journal_undo(struct vms_writer *parent, struct vms_table_block *records, uint32_t count);
void vms_journal_release(struct vms_writer *parent);

/* start.c */

/* As vms_running_writer, after starting if that is due. It may change errno. */
struct vms_writer *vms_started_writer(void);
/* As in state.h. The first also notices that an agent has detached, and the second then releases the writer. */
vms_pin *vms_writer_pin(uint32_t spread);
void vms_writer_unpin(vms_pin *pin);

/* inherit.c */

/* If it fails, the table is left empty. */
bool vms_inherit(struct vms_writer *writer, struct vms_writer *parent);

/* threads.c */

/* NULL if there is no memory. */
struct vms_thread *vms_threads_take(struct vms_writer *writer);
void vms_threads_give_back(struct vms_thread *thread);
/* Adds the thread's change in the live bytes to the table's count. */
void vms_threads_flush_bytes(struct vms_thread *thread);
/* The calling thread's entry under its present name, with a reference for one block; 0 if there is no room. */
uint32_t vms_threads_refer(struct vms_thread *thread);
/* A further reference to an entry that has one. Returns the entry. */
uint32_t vms_threads_refer_again(struct vms_thread *thread, uint32_t entry);
void vms_threads_unrefer(struct vms_thread *thread, uint32_t entry);
/* Between the first and the last, each inherited record takes a reference to its entry, which is returned. */
void vms_threads_begin_inheriting(struct vms_writer *writer);
uint32_t vms_threads_inherit(struct vms_writer *writer, uint32_t entry);
void vms_threads_end_inheriting(struct vms_writer *writer);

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
/* False if the record is not detached, as it is not in a child that was forked during the realloc. */
bool vms_blocks_is_detached(const struct vms_writer *writer, uint32_t record);
/* Sizes an empty index for about that many blocks. */
void vms_blocks_reserve(struct vms_writer *writer, uint32_t count);
/* Publishes a record that was copied from the parent, unless it returns false. */
bool vms_blocks_inherit(struct vms_thread *thread, uint32_t record);

/* mappings.c */

/* A garbage collector maps memory while it has every other thread suspended, perhaps inside the recorder. */
bool vms_mappings_would_wait_for_ever(struct vms_writer *writer);
void vms_mappings_change(struct vms_thread *thread, const struct vms_mapping_change *change, uint32_t stack);
enum vms_mapping_use vms_mappings_use(struct vms_writer *writer, uint64_t address);
/* As vms_blocks_inherit. Mappings without access have no record. */
bool vms_mappings_inherit(struct vms_thread *thread, uint32_t record);
void vms_mappings_inherit_reserved(struct vms_thread *thread, const struct vms_writer *parent);

/* stacks.c */

/* The stack in the first `depth` of thread->frames, which it overwrites; 0 if there is no room. */
uint32_t vms_stacks_intern(struct vms_thread *thread, size_t depth);
/* Drops from a copy of the parent's tree its links to the stacks that came after the fork. */
void vms_stacks_inherit(struct vms_writer *writer, const struct vms_writer *parent);

/* images.c */

/* The index of this image, which is new unless an equal one was loaded at the same address before; 0 if there is no
 * room. The caller holds image_lock. */
uint32_t vms_images_add(struct vms_writer *writer, const struct vms_table_image *image, const char *path);
