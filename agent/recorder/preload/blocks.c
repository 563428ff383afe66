/* Finds a block's record by its address. Readers scan the records and never follow these chains.
 *
 * Only an address's 64 KiB span is hashed, and its offset in the span is added to that. Neighbours in the heap are
 * then neighbours here, and threads with arenas of their own seldom meet in a shard. */
#include "agent/recorder/preload/writer.h"

enum { SPAN_BITS = 16, GRAIN_BITS = 4, FIRST_BUCKET_BITS = 6, FLUSH_BYTES = 32 << 10 };

static uint64_t span_hash(uint64_t address)
{
    return (address >> SPAN_BITS) * VMS_GOLDEN_RATIO;
}

static uint64_t address_of(const struct vms_table_block *block)
{
    return block->place & VMS_TABLE_ADDRESS_MASK;
}

static uint32_t bucket_of(uint64_t address, uint32_t bits)
{
    uint32_t grain = (uint32_t)(address & ((1 << SPAN_BITS) - 1)) >> GRAIN_BITS;
    /* Folding in what the mask would drop spreads blocks whose distance is a power of two. */
    return ((uint32_t)(span_hash(address) >> 24) + grain + (grain >> bits)) & ((UINT32_C(1) << bits) - 1);
}

static struct vms_table_shard *lock_shard(struct vms_writer *writer, uint64_t address)
{
    struct vms_table_shard *shard = &writer->table->shards[span_hash(address) >> (64 - VMS_TABLE_SHARD_BITS)];
    vms_lock_take(&shard->sequence);
    return shard;
}

/* The link that leads to the address's record, or the 0 that ends its chain. The shard must have buckets. */
static uint32_t *find_link(struct vms_writer *writer, const struct vms_table_shard *shard, uint64_t address)
{
    uint32_t *link = (uint32_t *)vms_private_at(writer, shard->buckets) + bucket_of(address, shard->bucket_bits);
    while (*link && address_of(&writer->blocks[*link]) != address)
        link = &writer->blocks[*link].next;
    return link;
}

/* Without memory the chains just get longer. */
VMS_SLOW_PATH static void grow(struct vms_writer *writer, struct vms_table_shard *shard)
{
    uint32_t bits = shard->buckets ? shard->bucket_bits + 1 : FIRST_BUCKET_BITS;
    uint32_t *buckets = vms_private_take(writer, sizeof *buckets << bits, sizeof *buckets << bits);
    if (!buckets)
        return;
    uint32_t *old = vms_private_at(writer, shard->buckets);
    size_t old_count = shard->buckets ? (size_t)1 << shard->bucket_bits : 0;
    for (size_t i = 0; i < old_count; i++) {
        for (uint32_t record = old[i], next; record; record = next) {
            struct vms_table_block *block = &writer->blocks[record];
            uint32_t *head = &buckets[bucket_of(address_of(block), bits)];
            next = block->next;
            block->next = *head;
            *head = record;
        }
    }
    vms_private_discard(writer, old, old_count * sizeof *old);
    shard->buckets = vms_private_unit(writer, buckets);
    shard->bucket_bits = bits;
}

static bool make_room(struct vms_writer *writer, struct vms_table_shard *shard)
{
    if (VMS_RARELY(!shard->buckets || shard->count > UINT32_C(5) << (shard->bucket_bits - 2)))
        grow(writer, shard);
    return shard->buckets != 0;
}

static uint32_t unlink_record(struct vms_writer *writer, struct vms_table_shard *shard, uint64_t address)
{
    if (VMS_RARELY(!shard->buckets))
        return 0;
    uint32_t *link = find_link(writer, shard, address);
    uint32_t record = *link;
    if (record) {
        *link = writer->blocks[record].next;
        shard->count--;
    }
    return record;
}

/* Returns the record that had the address, whose free the hooks did not see, or 0. */
static uint32_t link_record(struct vms_writer *writer, struct vms_table_shard *shard, uint32_t record)
{
    uint32_t *link = find_link(writer, shard, address_of(&writer->blocks[record]));
    uint32_t stale = *link;
    writer->blocks[record].next = stale ? writer->blocks[stale].next : 0;
    *link = record;
    shard->count += !stale;
    return stale;
}

/* Ending the lease tells a reader that was only slow that its records may have gone. */
VMS_SLOW_PATH static uint64_t end_if_expired(struct vms_table *table, uint64_t lease)
{
    uint64_t ended = vms_lease_word(vms_lease_epoch(lease), 0);
    if (vms_lease_has_expired(lease, vms_os_tick()) && atomic_compare_exchange_strong(&table->lease, &lease, ended))
        return ended;
    return lease;
}

/* A change takes effect, for readers, at the moment of this call. The caller holds a shard's lock. */
static uint64_t current_lease(struct vms_thread *thread)
{
    uint64_t lease = atomic_load(&thread->writer->table->lease);
    if (VMS_RARELY(vms_lease_is_held(lease)))
        lease = end_if_expired(thread->writer->table, lease);
    if (VMS_RARELY(thread->oldest_retired))
        vms_pool_reclaim(thread, lease);
    return lease;
}

void vms_blocks_flush_bytes(struct vms_thread *thread)
{
    atomic_fetch_add_explicit(&thread->writer->table->live_bytes, thread->unflushed_bytes, memory_order_relaxed);
    thread->unflushed_bytes = 0;
}

static void count_bytes(struct vms_thread *thread, int64_t change)
{
    thread->unflushed_bytes += change;
    if (VMS_RARELY(thread->unflushed_bytes > FLUSH_BYTES || thread->unflushed_bytes < -FLUSH_BYTES))
        vms_blocks_flush_bytes(thread);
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

static inline void end_record(struct vms_thread *thread, uint32_t record, uint64_t lease)
{
    struct vms_table_block *block = &thread->writer->blocks[record];
    uint32_t life = atomic_load_explicit(&block->life, memory_order_relaxed), epoch = vms_lease_epoch(lease);
    note_peak(thread);
    count_bytes(thread, -(int64_t)vms_table_block_size(block->place, block->size_low));
    if (VMS_RARELY(vms_lease_is_held(lease) && life >> VMS_LIFE_EPOCH_SHIFT != epoch)) {
        life = epoch << VMS_LIFE_EPOCH_SHIFT | VMS_LIFE_RETIRED | (life & VMS_LIFE_MOVING);
        atomic_store_explicit(&block->life, life, memory_order_release);
        vms_pool_retire(thread, record);
    } else {
        vms_pool_put(thread, record);
    }
}

/* A record that readers cannot see yet, or 0. */
static uint32_t prepare_record(struct vms_thread *thread, uint64_t address, uint64_t size, uint32_t stack)
{
    uint32_t record = (address | size) > VMS_TABLE_ADDRESS_MASK ? 0 : vms_pool_take(thread);
    if (VMS_RARELY(!record))
        return 0;
    struct vms_table_block *block = &thread->writer->blocks[record];
    block->place = address | size >> 32 << VMS_TABLE_ADDRESS_BITS;
    block->size_low = (uint32_t)size;
    block->stack = stack;
    block->thread = vms_threads_refer(thread);
    block->tick = vms_os_tick();
    return record;
}

void vms_blocks_add(struct vms_thread *thread, uint64_t address, uint64_t size, uint32_t stack, uint32_t replaced)
{
    struct vms_writer *writer = thread->writer;
    uint32_t record = prepare_record(thread, address, size, stack);
    struct vms_table_shard *shard = lock_shard(writer, address);
    bool fits = record && make_room(writer, shard);
    uint64_t lease = current_lease(thread);
    if (replaced)
        end_record(thread, replaced, lease);
    if (VMS_RARELY(!fits)) {
        atomic_fetch_add_explicit(&writer->table->dropped_blocks, 1, memory_order_relaxed);
        if (record)
            vms_pool_put(thread, record);
    } else {
        uint32_t stale = link_record(writer, shard, record);
        if (VMS_RARELY(stale))
            end_record(thread, stale, lease);
        uint32_t life = vms_lease_epoch(lease) << VMS_LIFE_EPOCH_SHIFT | VMS_LIFE_LIVE;
        atomic_store_explicit(&writer->blocks[record].life, life, memory_order_release);
        count_bytes(thread, (int64_t)size);
    }
    vms_lock_release(&shard->sequence);
}

void vms_blocks_remove(struct vms_thread *thread, uint64_t address)
{
    struct vms_table_shard *shard = lock_shard(thread->writer, address);
    uint32_t record = unlink_record(thread->writer, shard, address);
    if (record)
        end_record(thread, record, current_lease(thread));
    vms_lock_release(&shard->sequence);
}

static void set_moving(struct vms_table_block *block, bool moving)
{
    uint32_t life = atomic_load_explicit(&block->life, memory_order_relaxed) & ~(uint32_t)VMS_LIFE_MOVING;
    atomic_store_explicit(&block->life, moving ? life | VMS_LIFE_MOVING : life, memory_order_release);
}

uint32_t vms_blocks_detach(struct vms_thread *thread, uint64_t address)
{
    struct vms_table_shard *shard = lock_shard(thread->writer, address);
    uint32_t record = unlink_record(thread->writer, shard, address);
    if (record)
        set_moving(&thread->writer->blocks[record], true);
    vms_lock_release(&shard->sequence);
    return record;
}

void vms_blocks_reattach(struct vms_thread *thread, uint32_t record)
{
    struct vms_writer *writer = thread->writer;
    struct vms_table_shard *shard = lock_shard(writer, address_of(&writer->blocks[record]));
    set_moving(&writer->blocks[record], false);
    uint32_t stale = link_record(writer, shard, record);
    if (stale)
        end_record(thread, stale, current_lease(thread));
    vms_lock_release(&shard->sequence);
}

void vms_blocks_end_detached(struct vms_thread *thread, uint32_t record)
{
    struct vms_table_shard *shard = lock_shard(thread->writer, address_of(&thread->writer->blocks[record]));
    end_record(thread, record, current_lease(thread));
    vms_lock_release(&shard->sequence);
}
