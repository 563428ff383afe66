/* The life of a record as readers see it, and the count of live bytes that the peak comes from. */
#include "agent/recorder/library/sample.h"
#include "agent/recorder/library/writer.h"

/* Ending the lease tells a reader that was only slow that its records may have gone. */
VMS_SLOW_PATH static uint64_t end_if_expired(struct vms_table *table, uint64_t lease)
{
    uint64_t ended = vms_lease_word(vms_lease_epoch(lease), 0);
    if (vms_lease_has_expired(lease, vms_os_tick()) && atomic_compare_exchange_strong(&table->lease, &lease, ended))
        return ended;
    return lease;
}

uint64_t vms_records_lease(struct vms_thread *thread)
{
    uint64_t lease = atomic_load(&thread->writer->table->lease);
    if (VMS_RARELY(vms_lease_is_held(lease)))
        lease = end_if_expired(thread->writer->table, lease);
    if (VMS_RARELY(thread->oldest_retired))
        vms_pool_reclaim(thread, lease);
    return lease;
}

static void count_block(struct vms_thread *thread, const struct vms_table_block *block, int change)
{
    uint64_t size = vms_table_block_size(block->place, block->size_low);
    if (VMS_RARELY(vms_sample_interval))
        size = vms_sample_count(vms_table_block_address(block), size, change);
    thread->unflushed_bytes += change * (int64_t)size;
    if (VMS_RARELY(change * thread->unflushed_bytes > thread->unflushed_limit))
        vms_threads_flush_bytes(thread);
}

/* A peak is either just before a free, or the present, which readers see for themselves. */
static void note_peak(struct vms_thread *thread)
{
    struct vms_table *table = thread->writer->table;
    int64_t live = atomic_load_explicit(&table->live_bytes, memory_order_relaxed) + thread->unflushed_bytes;
    int64_t peak = atomic_load_explicit(&table->peak_bytes, memory_order_relaxed);
    while (VMS_RARELY(live > peak) && !atomic_compare_exchange_weak(&table->peak_bytes, &peak, live))
        continue;
}

uint32_t vms_records_prepare(struct vms_thread *thread, uint64_t address, uint64_t size, uint32_t stack,
                             const struct vms_table_block *origin)
{
    uint32_t record = (address | size) > VMS_TABLE_ADDRESS_MASK ? 0 : vms_pool_take(thread);
    if (VMS_RARELY(!record))
        return 0;
    struct vms_table_block *block = &thread->writer->blocks[record];
    block->place = address | size >> 32 << VMS_TABLE_ADDRESS_BITS;
    block->size_low = (uint32_t)size;
    block->stack = stack;
    block->thread = origin ? vms_threads_refer_again(thread, origin->thread) : vms_threads_refer(thread);
    block->tick = origin ? origin->tick : vms_os_tick();
    return record;
}

void vms_records_publish(struct vms_thread *thread, uint32_t record, uint32_t flags, uint64_t lease)
{
    struct vms_table_block *block = &thread->writer->blocks[record];
    uint32_t life = vms_lease_epoch(lease) << VMS_LIFE_EPOCH_SHIFT | VMS_LIFE_LIVE | flags;
    vms_journal_note(thread->writer, record);
    atomic_store_explicit(&block->life, life, memory_order_release);
    if (!(flags & VMS_LIFE_MAPPING))
        count_block(thread, block, 1);
}

void vms_records_end(struct vms_thread *thread, uint32_t record, uint64_t lease)
{
    struct vms_table_block *block = &thread->writer->blocks[record];
    uint32_t life = atomic_load_explicit(&block->life, memory_order_relaxed), epoch = vms_lease_epoch(lease);
    vms_journal_note(thread->writer, record);
    if (!VMS_RARELY(life & VMS_LIFE_MAPPING)) {
        note_peak(thread);
        count_block(thread, block, -1);
    }
    if (VMS_RARELY(vms_lease_is_held(lease) && life >> VMS_LIFE_EPOCH_SHIFT != epoch)) {
        life = epoch << VMS_LIFE_EPOCH_SHIFT | VMS_LIFE_RETIRED | (life & (VMS_LIFE_MOVING | VMS_LIFE_MAPPING));
        atomic_store_explicit(&block->life, life, memory_order_release);
        vms_pool_retire(thread, record);
    } else {
        vms_pool_put(thread, record);
    }
}
