/* The way into the recorder: starts it, finds the calling thread's state, and keeps hooks from nesting. */
#include "agent/recorder/preload/record.h"

#include <errno.h>
#include <stdlib.h>

#include "agent/recorder/preload/sample.h"
#include "agent/recorder/preload/writer.h"

#define DEFAULT_TABLE_SIZE (UINT64_C(16) << 30)
#define SMALLEST_TABLE_SIZE (UINT64_C(16) << 20)

/* A thread's word has its vms_thread's unit in the low half, then these, then the generation that the unit is of. */
#define WORD_BUSY (UINT64_C(1) << 32)
#define WORD_EXITED (UINT64_C(1) << 33)
#define WORD_ONE_BORROW (UINT64_C(1) << 34)
#define WORD_SETTLED (UINT64_C(1) << 40) /* where the count of borrows overflows to */
#define WORD_GENERATION_SHIFT 41

/* These survive a fork. */
static struct vms_writer *_Atomic the_writer;
static uint64_t table_size, generation;
static atomic_bool decided;

static uint64_t choose_table_size(void)
{
    const char *mebibytes = getenv("VMSNAP_TABLE_MIB");
    uint64_t wanted = mebibytes ? strtoull(mebibytes, NULL, 10) << 20 : 0, largest = vms_os_largest_table();
    if (!wanted || wanted > 4 * DEFAULT_TABLE_SIZE)
        wanted = DEFAULT_TABLE_SIZE;
    if (wanted < SMALLEST_TABLE_SIZE)
        wanted = SMALLEST_TABLE_SIZE;
    uint64_t size = (wanted < largest ? wanted : largest) >> 20 << 20;
    return size < SMALLEST_TABLE_SIZE ? 0 : size;
}

static uint64_t private_size(void)
{
    return table_size / 2;
}

static struct vms_writer *create_writer(void)
{
    if (atomic_load(&decided) || atomic_exchange(&decided, true) || !vms_os_prepare())
        return NULL;
    table_size = choose_table_size();
    vms_sample_configure();
    struct vms_writer *writer = table_size ? vms_os_reserve_private(private_size()) : NULL;
    if (!writer || !vms_os_commit(writer, VMS_COMMIT_UNIT, false))
        return NULL;
    atomic_store(&the_writer, writer);
    return writer;
}

static void open_table(struct vms_writer *writer)
{
    bool forked = generation++ > 0;
    bool opened = vms_memory_init(writer, table_size, private_size());
    if (opened) {
        writer->table->version = VMS_TABLE_VERSION;
        writer->table->sample_interval = vms_sample_interval;
        atomic_store(&writer->table->flags, forked ? VMS_TABLE_FORKED : 0);
        atomic_store(&writer->table->magic, VMS_TABLE_MAGIC);
    }
    atomic_store(&writer->state, opened ? VMS_WRITER_RUNNING : VMS_WRITER_FAILED);
}

static struct vms_writer *running_writer(void)
{
    struct vms_writer *writer = atomic_load(&the_writer);
    if (!writer)
        writer = create_writer();
    if (!writer)
        return NULL;
    enum vms_writer_state state = atomic_load(&writer->state);
    if (state == VMS_WRITER_NEW && atomic_compare_exchange_strong(&writer->state, &state, VMS_WRITER_STARTING))
        open_table(writer);
    return atomic_load(&writer->state) == VMS_WRITER_RUNNING ? writer : NULL;
}

struct vms_table *vms_record_start(void)
{
    int saved_errno = errno;
    struct vms_writer *writer = running_writer();
    errno = saved_errno;
    return writer ? writer->table : NULL;
}

static uint64_t blank_word(void)
{
    return generation << WORD_GENERATION_SHIFT;
}

static uint64_t own_word(void)
{
    uint64_t word = vms_os_thread_word();
    return (word ^ blank_word()) >> WORD_GENERATION_SHIFT ? blank_word() : word;
}

/* A thread may call free after its last chance to be told of its exit. So one that has exited, or has done no more
 * than free a few blocks, borrows its state for each call and cannot take it to the grave. */
static struct vms_thread *adopt_thread(struct vms_writer *writer, uint64_t word, bool allocating)
{
    vms_os_set_thread_word(word | WORD_BUSY);
    struct vms_thread *thread = vms_threads_take(writer);
    if (!thread) {
        atomic_fetch_add(&writer->table->dropped_blocks, allocating);
        vms_os_set_thread_word(word);
        return NULL;
    }
    thread->borrowed = word & WORD_EXITED || !(allocating || word & WORD_SETTLED);
    if (thread->borrowed) {
        thread->word = word & WORD_EXITED ? word : word + WORD_ONE_BORROW;
    } else {
        thread->word = blank_word() | vms_private_unit(writer, thread);
        vms_os_watch_thread_exit();
    }
    return thread;
}

VMS_SLOW_PATH static struct vms_thread *enter_slowly(bool allocating)
{
    int saved_errno = errno;
    struct vms_writer *writer = running_writer();
    struct vms_thread *thread = NULL;
    if (writer && own_word() & WORD_BUSY)
        atomic_fetch_add(&writer->table->nested_calls, 1);
    else if (writer)
        thread = adopt_thread(writer, own_word(), allocating);
    if (thread)
        thread->saved_errno = saved_errno;
    errno = saved_errno;
    return thread;
}

struct vms_thread *vms_record_enter(bool allocating)
{
    struct vms_writer *writer = atomic_load_explicit(&the_writer, memory_order_acquire);
    uint64_t word = vms_os_thread_word();
    if (VMS_RARELY(!writer || atomic_load_explicit(&writer->state, memory_order_acquire) != VMS_WRITER_RUNNING ||
                   (word ^ blank_word()) >> 32 || !(uint32_t)word))
        return enter_slowly(allocating);
    vms_os_set_thread_word(word | WORD_BUSY);
    atomic_signal_fence(memory_order_seq_cst);
    struct vms_thread *thread = vms_private_at(writer, (uint32_t)word);
    thread->saved_errno = errno;
    return thread;
}

void vms_record_leave(struct vms_thread *thread)
{
    uint64_t word = thread->word;
    int saved_errno = thread->saved_errno;
    if (VMS_RARELY(thread->borrowed))
        vms_threads_give_back(thread);
    errno = saved_errno;
    atomic_signal_fence(memory_order_seq_cst);
    vms_os_set_thread_word(word);
}

/* Some allocators keep a tag in the top byte. */
static uint64_t address_of(const void *block)
{
    return (uint64_t)(uintptr_t)block << 8 >> 8;
}

void vms_record_allocation(const void *block, size_t size, const void *hook_frame)
{
    vms_record_move_end(0, block, size, hook_frame);
}

__attribute__((flatten)) void vms_record_free(const void *block)
{
    struct vms_thread *thread = block && !vms_sample_passed(block) ? vms_record_enter(false) : NULL;
    if (!thread)
        return;
    vms_blocks_remove(thread, address_of(block));
    vms_record_leave(thread);
}

static uint32_t begin_move(const void *old_block, bool late)
{
    struct vms_thread *thread = old_block && !vms_sample_passed(old_block) ? vms_record_enter(true) : NULL;
    if (!thread)
        return 0;
    uint32_t record = vms_blocks_detach(thread, address_of(old_block), late);
    vms_record_leave(thread);
    return record;
}

uint32_t vms_record_move_begin(const void *old_block)
{
    return begin_move(old_block, false);
}

void vms_record_moved(const void *old_block, const void *block, size_t size, const void *hook_frame)
{
    vms_record_move_end(begin_move(old_block, block != old_block), block, size, hook_frame);
}

__attribute__((flatten, noinline)) void vms_record_on_credit(uint64_t *credit, uint32_t move, const void *block,
                                                             size_t size, const void *hook_frame)
{
    struct vms_thread *thread = block || move ? vms_record_enter(true) : NULL;
    if (!thread)
        return;
    if (block && (!vms_sample_interval || vms_sample_takes(thread, credit ? credit : &thread->sample_credit, size))) {
        vms_blocks_expect(thread->writer, address_of(block));
        uint32_t stack = vms_stacks_intern(thread, vms_os_unwind(thread, hook_frame));
        vms_blocks_add(thread, address_of(block), size, stack, move);
    } else if (move) {
        vms_blocks_end_detached(thread, move);
    }
    vms_record_leave(thread);
}

void vms_record_move_end(uint32_t move, const void *block, size_t size, const void *hook_frame)
{
    if (block || move)
        vms_record_on_credit(NULL, move, block, size, hook_frame);
}

void vms_record_move_cancel(uint32_t move)
{
    struct vms_thread *thread = move ? vms_record_enter(true) : NULL;
    if (!thread)
        return;
    vms_blocks_reattach(thread, move);
    vms_record_leave(thread);
}

uint64_t vms_record_mapping_mark(void)
{
    struct vms_writer *writer = atomic_load(&the_writer);
    return writer ? atomic_load(&writer->mapping_serial) : 0;
}

static struct vms_thread *enter_for_mappings(bool allocating)
{
    int saved_errno = errno;
    struct vms_writer *writer = running_writer();
    bool stuck = writer && !(own_word() & WORD_BUSY) && vms_mappings_would_wait_for_ever(writer);
    if (stuck)
        atomic_fetch_add(&writer->table->lost_mapping_calls, 1);
    errno = saved_errno;
    return stuck ? NULL : vms_record_enter(allocating);
}

enum vms_mapping_use vms_record_mapping_use(const void *address)
{
    struct vms_thread *thread = enter_for_mappings(false);
    if (!thread)
        return VMS_MAPPING_OTHER;
    enum vms_mapping_use use = vms_mappings_use(thread->writer, (uintptr_t)address);
    vms_record_leave(thread);
    return use;
}

void vms_record_mapping_change(const struct vms_mapping_change *change, const void *hook_frame)
{
    bool adds = change->use == VMS_MAPPING_ACCESSIBLE;
    struct vms_thread *thread = enter_for_mappings(adds);
    if (!thread)
        return;
    vms_mappings_change(thread, change, adds ? vms_stacks_intern(thread, vms_os_unwind(thread, hook_frame)) : 0);
    vms_record_leave(thread);
}

void vms_record_thread_rename(void)
{
    struct vms_writer *writer = atomic_load(&the_writer);
    if (writer)
        atomic_fetch_add(&writer->renames, 1);
}

void vms_record_thread_exit(void)
{
    struct vms_thread *thread = vms_record_enter(false);
    if (!thread)
        return;
    thread->borrowed = true;
    thread->word = blank_word() | WORD_EXITED;
    vms_record_leave(thread);
}
