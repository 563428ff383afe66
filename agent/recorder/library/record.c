/* The way into the recorder: finds the calling thread's state, and keeps hooks from nesting. */
#include "agent/recorder/library/record.h"

#include <errno.h>

#include "agent/recorder/library/sample.h"
#include "agent/recorder/library/state.h"

/* From here until it leaves, a signal handler on this thread knows that it has interrupted the recorder. Returns the
 * word as it was. */
static uint64_t mark_busy(void)
{
    uint64_t word = vms_os_thread_word();
    vms_os_set_thread_word(word | VMS_WORD_BUSY);
    atomic_signal_fence(memory_order_seq_cst);
    return word;
}

/* A thread may call free after its last chance to be told of its exit. So one that has exited, or has done no more
 * than free a few blocks, borrows its state for each call and holds none when it ends. */
VMS_OWN_FRAME static struct vms_thread *adopt_thread(struct vms_writer *writer, uint64_t word, bool allocating)
{
    struct vms_thread *thread = vms_threads_take(writer);
    if (!thread) {
        atomic_fetch_add(&writer->table->dropped_blocks, allocating);
        return NULL;
    }
    thread->errno_at = &errno;
    bool settles = !(word & VMS_WORD_EXITED) && (allocating || word & VMS_WORD_SETTLED);
    thread->borrowed = !settles || !vms_os_watch_thread_exit();
    if (!thread->borrowed)
        thread->word = writer->blank_word | vms_private_unit(writer, thread);
    else
        thread->word = settles || word & VMS_WORD_EXITED ? word : word + VMS_WORD_ONE_BORROW;
    return thread;
}

static struct vms_thread *find_thread(struct vms_writer *writer, uint64_t word, bool allocating)
{
    if ((word ^ writer->blank_word) >> VMS_WORD_GENERATION_SHIFT)
        word = writer->blank_word;
    return (uint32_t)word ? vms_private_at(writer, (uint32_t)word) : adopt_thread(writer, word, allocating);
}

VMS_SLOW_PATH static struct vms_thread *enter_slowly(uint64_t word, bool allocating, bool for_mappings)
{
    int saved_errno = errno;
    struct vms_writer *writer = word & VMS_WORD_BUSY ? vms_running_writer() : vms_started_writer();
    struct vms_thread *thread = NULL;
    if (writer && word & VMS_WORD_BUSY)
        atomic_fetch_add(&writer->table->nested_calls, 1);
    else if (writer && for_mappings && vms_mappings_would_wait_for_ever(writer))
        atomic_fetch_add(&writer->table->lost_mapping_calls, 1);
    else if (writer)
        thread = find_thread(writer, word, allocating);
    if (thread)
        thread->saved_errno = saved_errno;
    else
        vms_os_set_thread_word(word);
    errno = saved_errno;
    return thread;
}

static struct vms_thread *enter(uint64_t word, bool allocating)
{
    struct vms_writer *writer = vms_running_writer();
    if (VMS_RARELY(!writer || (word ^ writer->blank_word) >> 32 || !(uint32_t)word))
        return enter_slowly(word, allocating, false);
    struct vms_thread *thread = vms_private_at(writer, (uint32_t)word);
    thread->saved_errno = *thread->errno_at;
    return thread;
}

VMS_SLOW_PATH static struct vms_thread *enter_pinned(uint64_t word, bool allocating, bool for_mappings)
{
    vms_pin *pin = vms_writer_pin((uint32_t)word);
    struct vms_thread *thread = for_mappings ? enter_slowly(word, allocating, true) : enter(word, allocating);
    if (thread)
        thread->pin = pin;
    else
        vms_writer_unpin(pin);
    return thread;
}

struct vms_thread *vms_record_enter(bool allocating)
{
    uint64_t word = mark_busy();
    return VMS_RARELY(vms_loaded_late) ? enter_pinned(word, allocating, false) : enter(word, allocating);
}

static struct vms_thread *enter_for_mappings(bool allocating)
{
    return (vms_loaded_late ? enter_pinned : enter_slowly)(mark_busy(), allocating, true);
}

void vms_record_leave(struct vms_thread *thread)
{
    uint64_t word = thread->word;
    vms_pin *pin = thread->pin;
    int *errno_at = thread->errno_at, saved_errno = thread->saved_errno;
    if (VMS_RARELY(thread->borrowed))
        vms_threads_give_back(thread);
    *errno_at = saved_errno;
    atomic_signal_fence(memory_order_seq_cst);
    vms_os_set_thread_word(word);
    if (VMS_RARELY(pin))
        vms_writer_unpin(pin);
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

/* The word that the thread was left with when it began the move. */
static uint64_t word_of_move(uint32_t move)
{
    return move && VMS_RARELY(vms_loaded_late) ? vms_os_thread_word() : 0;
}

/* The move may have begun in a recording that has ended since. Or a signal handler may have forked during the realloc,
 * whose old block the child then keeps by mistake. */
static uint32_t move_under_way(const struct vms_thread *thread, uint32_t move, uint64_t word)
{
    if (word && (word ^ thread->writer->blank_word) >> VMS_WORD_GENERATION_SHIFT)
        return 0;
    if (!move || vms_blocks_is_detached(thread->writer, move))
        return move;
    atomic_fetch_add(&thread->writer->table->nested_calls, 1);
    return 0;
}

__attribute__((flatten, noinline)) void vms_record_on_credit(uint64_t *credit, uint32_t move, const void *block,
                                                             size_t size, const void *hook_frame)
{
    uint64_t word = word_of_move(move);
    struct vms_thread *thread = block || move ? vms_record_enter(true) : NULL;
    if (!thread)
        return;
    move = move_under_way(thread, move, word);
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
    uint64_t word = word_of_move(move);
    struct vms_thread *thread = move ? vms_record_enter(true) : NULL;
    if (!thread)
        return;
    if (move_under_way(thread, move, word))
        vms_blocks_reattach(thread, move);
    vms_record_leave(thread);
}

uint64_t vms_record_mapping_mark(void)
{
    return atomic_load(&vms_mapping_serial);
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
    atomic_fetch_add(&vms_thread_renames, 1);
}

void vms_record_thread_exit(void)
{
    struct vms_thread *thread = vms_record_enter(false);
    if (!thread)
        return;
    thread->borrowed = true;
    thread->word = thread->writer->blank_word | VMS_WORD_EXITED;
    vms_record_leave(thread);
}
