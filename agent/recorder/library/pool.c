/* Each thread keeps a few unused records, and trades whole batches with the others. So a thread that only frees feeds
 * one that only allocates, and the table follows the peak of the heap. */
#include "agent/recorder/library/writer.h"

enum { BATCH = 128, RECLAIMED_AT_ONCE = 8 };

/* The first record of a batch in the shared pool names the next batch in its `stack`. */
VMS_SLOW_PATH static uint32_t take_batch(struct vms_writer *writer)
{
    vms_lock_take(&writer->pool_lock);
    uint32_t first = writer->free_batches;
    if (first)
        writer->free_batches = writer->blocks[first].stack;
    vms_lock_release(&writer->pool_lock);
    if (first)
        return first;
    first = vms_area_take(writer, VMS_AREA_BLOCKS, BATCH);
    for (uint32_t i = 0; first && i < BATCH - 1; i++)
        writer->blocks[first + i].next = first + i + 1;
    return first;
}

VMS_SLOW_PATH static void give_batch(struct vms_writer *writer, uint32_t first)
{
    vms_lock_take(&writer->pool_lock);
    writer->blocks[first].stack = writer->free_batches;
    writer->free_batches = first;
    vms_lock_release(&writer->pool_lock);
}

uint32_t vms_pool_take(struct vms_thread *thread)
{
    if (VMS_RARELY(!thread->free_count)) {
        thread->free_records = thread->spare_batch ? thread->spare_batch : take_batch(thread->writer);
        thread->spare_batch = 0;
        if (!thread->free_records)
            return 0;
        thread->free_count = BATCH;
    }
    uint32_t record = thread->free_records;
    thread->free_records = thread->writer->blocks[record].next;
    thread->free_count--;
    return record;
}

void vms_pool_put(struct vms_thread *thread, uint32_t record)
{
    struct vms_table_block *block = &thread->writer->blocks[record];
    atomic_store_explicit(&block->life, 0, memory_order_release);
    vms_threads_unrefer(thread, block->thread);
    if (VMS_RARELY(thread->free_count == BATCH)) {
        if (thread->spare_batch)
            give_batch(thread->writer, thread->spare_batch);
        thread->spare_batch = thread->free_records;
        thread->free_records = thread->free_count = 0;
    }
    block->next = thread->free_records;
    thread->free_records = record;
    thread->free_count++;
}

void vms_pool_retire(struct vms_thread *thread, uint32_t record)
{
    struct vms_table_block *blocks = thread->writer->blocks;
    blocks[record].next = 0;
    if (thread->oldest_retired)
        blocks[thread->newest_retired].next = record;
    else
        thread->oldest_retired = record;
    thread->newest_retired = record;
}

/* A few with each call, so that the end of a long read stalls nobody. */
VMS_SLOW_PATH void vms_pool_reclaim(struct vms_thread *thread, uint64_t lease)
{
    for (int i = 0; i < RECLAIMED_AT_ONCE && thread->oldest_retired; i++) {
        uint32_t record = thread->oldest_retired;
        struct vms_table_block *block = &thread->writer->blocks[record];
        uint32_t epoch = atomic_load_explicit(&block->life, memory_order_relaxed) >> VMS_LIFE_EPOCH_SHIFT;
        if (vms_lease_is_held(lease) && epoch == vms_lease_epoch(lease))
            return;
        thread->oldest_retired = block->next;
        vms_pool_put(thread, record);
    }
}
