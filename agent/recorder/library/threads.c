/* Threads' working state and their entries in the table. Both are reused, so threads that come and go cost nothing. */
#include <string.h>

#include "agent/recorder/library/writer.h"

/* A thread holds this many references to its entry, so that it can count its own blocks without atomic operations. */
#define OWNER_REFERENCES (UINT64_C(1) << 62)

enum { TYPICAL_USE = 4096 };

/* A thread keeps a change in the live bytes to itself up to a share of the peak, within these bounds. So the peak is
 * exact with one thread, and off by at most that much for each other one. */
enum { LEAST_UNFLUSHED = 1 << 10, MOST_UNFLUSHED = 32 << 10, PEAK_SHARE_BITS = 12 };

_Atomic uint32_t vms_thread_renames;

struct vms_thread *vms_threads_take(struct vms_writer *writer)
{
    vms_lock_take(&writer->pool_lock);
    struct vms_thread *thread = writer->idle_threads;
    if (thread)
        writer->idle_threads = thread->next_idle;
    vms_lock_release(&writer->pool_lock);
    if (!thread)
        thread = vms_private_take(writer, sizeof *thread, TYPICAL_USE);
    if (thread)
        thread->writer = writer;
    return thread;
}

VMS_SLOW_PATH static void drop_references(struct vms_writer *writer, uint32_t index, uint64_t count)
{
    struct vms_table_thread *entry = &writer->threads[index];
    if (atomic_fetch_sub(&entry->references, count) != count)
        return;
    vms_lock_take(&writer->pool_lock);
    entry->next = writer->free_thread_entries;
    writer->free_thread_entries = index;
    vms_lock_release(&writer->pool_lock);
}

static void leave_entry(struct vms_thread *thread)
{
    if (thread->entry)
        drop_references(thread->writer, thread->entry, OWNER_REFERENCES - thread->entry_blocks);
    thread->entry = 0;
    thread->entry_blocks = 0;
}

VMS_SLOW_PATH void vms_threads_flush_bytes(struct vms_thread *thread)
{
    struct vms_table *table = thread->writer->table;
    atomic_fetch_add_explicit(&table->live_bytes, thread->unflushed_bytes, memory_order_relaxed);
    int64_t share = atomic_load_explicit(&table->peak_bytes, memory_order_relaxed) >> PEAK_SHARE_BITS;
    thread->unflushed_bytes = 0;
    thread->unflushed_limit = share < LEAST_UNFLUSHED  ? LEAST_UNFLUSHED
                              : share > MOST_UNFLUSHED ? MOST_UNFLUSHED
                                                       : share;
}

void vms_threads_give_back(struct vms_thread *thread)
{
    struct vms_writer *writer = thread->writer;
    leave_entry(thread);
    vms_threads_flush_bytes(thread);
    thread->stack_low = thread->stack_high = 0;
    vms_lock_take(&writer->pool_lock);
    thread->next_idle = writer->idle_threads;
    writer->idle_threads = thread;
    vms_lock_release(&writer->pool_lock);
}

/* A child that is copying the table may still need a free entry as it was. */
static uint32_t take_entry(struct vms_writer *writer)
{
    vms_lock_take(&writer->pool_lock);
    uint32_t index = vms_journal_is_open(writer) ? 0 : writer->free_thread_entries;
    if (index)
        writer->free_thread_entries = writer->threads[index].next;
    vms_lock_release(&writer->pool_lock);
    return index ? index : vms_area_take(writer, VMS_AREA_THREADS, 1);
}

VMS_SLOW_PATH static void refresh_entry(struct vms_thread *thread)
{
    struct vms_writer *writer = thread->writer;
    char *name = memset(thread->name, 0, sizeof thread->name);
    thread->renames_seen = atomic_load(&vms_thread_renames);
    vms_os_thread_name(name);
    if (thread->entry && memcmp(writer->threads[thread->entry].name, name, sizeof thread->name) == 0)
        return;
    leave_entry(thread);
    thread->entry = take_entry(writer);
    if (!thread->entry)
        return;
    struct vms_table_thread *entry = &writer->threads[thread->entry];
    entry->id = vms_os_thread_id();
    entry->inherited = false;
    memcpy(entry->name, name, sizeof thread->name);
    atomic_store(&entry->references, OWNER_REFERENCES);
}

uint32_t vms_threads_refer(struct vms_thread *thread)
{
    uint32_t renames = atomic_load_explicit(&vms_thread_renames, memory_order_relaxed);
    if (VMS_RARELY(!thread->entry || thread->renames_seen != renames))
        refresh_entry(thread);
    thread->entry_blocks++;
    return thread->entry;
}

uint32_t vms_threads_refer_again(struct vms_thread *thread, uint32_t entry)
{
    if (entry == thread->entry)
        thread->entry_blocks++;
    else if (entry)
        atomic_fetch_add(&thread->writer->threads[entry].references, 1);
    return entry;
}

void vms_threads_unrefer(struct vms_thread *thread, uint32_t entry)
{
    if (entry == thread->entry)
        thread->entry_blocks--;
    else if (entry)
        drop_references(thread->writer, entry, 1);
}

void vms_threads_begin_inheriting(struct vms_writer *writer)
{
    for (uint32_t i = 1; i < writer->used[VMS_AREA_THREADS]; i++) {
        writer->threads[i].inherited = true;
        atomic_store(&writer->threads[i].references, OWNER_REFERENCES);
    }
}

/* The child has no other thread yet. */
uint32_t vms_threads_inherit(struct vms_writer *writer, uint32_t entry)
{
    if (entry) {
        _Atomic uint64_t *references = &writer->threads[entry].references;
        atomic_store_explicit(references, atomic_load_explicit(references, memory_order_relaxed) + 1,
                              memory_order_relaxed);
    }
    return entry;
}

void vms_threads_end_inheriting(struct vms_writer *writer)
{
    for (uint32_t i = 1; i < writer->used[VMS_AREA_THREADS]; i++)
        drop_references(writer, i, OWNER_REFERENCES);
}
