/* Finds a block's record by its address. Readers scan the records and never follow these chains.
 *
 * Only an address's 64 KiB span is hashed, and its offset in the span is added to that. Neighbours in the heap are
 * then neighbours here, and threads with arenas of their own seldom meet in a shard. */
#include "agent/recorder/library/writer.h"

enum { SPAN_BITS = 16, GRAIN_BITS = 4, FIRST_BUCKET_BITS = 6 };

static uint64_t span_hash(uint64_t address)
{
    return (address >> SPAN_BITS) * VMS_GOLDEN_RATIO;
}

static uint32_t bucket_of(uint64_t address, uint32_t bits)
{
    uint32_t grain = (uint32_t)(address & ((1 << SPAN_BITS) - 1)) >> GRAIN_BITS;
    /* Folding in what the mask would drop spreads blocks whose distance is a power of two. */
    return ((uint32_t)(span_hash(address) >> 24) + grain + (grain >> bits)) & ((UINT32_C(1) << bits) - 1);
}

static struct vms_table_shard *shard_of(struct vms_writer *writer, uint64_t address)
{
    return &writer->table->shards[span_hash(address) >> (64 - VMS_TABLE_SHARD_BITS)];
}

/* Without the lock it may fetch the wrong place, which does no harm. */
void vms_blocks_expect(struct vms_writer *writer, uint64_t address)
{
    const volatile struct vms_table_shard *shard = shard_of(writer, address);
    __builtin_prefetch((uint32_t *)vms_private_at(writer, shard->buckets) + bucket_of(address, shard->bucket_bits), 1);
}

static struct vms_table_shard *lock_shard(struct vms_writer *writer, uint64_t address)
{
    struct vms_table_shard *shard = shard_of(writer, address);
    vms_lock_take(&shard->sequence);
    return shard;
}

/* The link that leads to the address's record, or the 0 that ends its chain. The shard must have buckets. */
static uint32_t *find_link(struct vms_writer *writer, const struct vms_table_shard *shard, uint64_t address)
{
    uint32_t *link = (uint32_t *)vms_private_at(writer, shard->buckets) + bucket_of(address, shard->bucket_bits);
    while (*link && vms_table_block_address(&writer->blocks[*link]) != address)
        link = &writer->blocks[*link].next;
    return link;
}

/* Without memory the chains just get longer. */
VMS_SLOW_PATH static void grow(struct vms_writer *writer, struct vms_table_shard *shard, uint32_t bits)
{
    uint32_t *buckets = vms_private_take(writer, sizeof *buckets << bits, sizeof *buckets << bits);
    if (!buckets)
        return;
    uint32_t *old = vms_private_at(writer, shard->buckets);
    size_t old_count = shard->buckets ? (size_t)1 << shard->bucket_bits : 0;
    for (size_t i = 0; i < old_count; i++) {
        for (uint32_t record = old[i], next; record; record = next) {
            struct vms_table_block *block = &writer->blocks[record];
            uint32_t *head = &buckets[bucket_of(vms_table_block_address(block), bits)];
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
        grow(writer, shard, shard->buckets ? shard->bucket_bits + 1 : FIRST_BUCKET_BITS);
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
    uint32_t *link = find_link(writer, shard, vms_table_block_address(&writer->blocks[record]));
    uint32_t stale = *link;
    writer->blocks[record].next = stale ? writer->blocks[stale].next : 0;
    *link = record;
    shard->count += !stale;
    return stale;
}

static uint64_t *displacements_of(struct vms_writer *writer, const struct vms_table_shard *shard)
{
    return writer->displacements[shard - writer->table->shards];
}

static uint64_t displacement(const struct vms_thread *thread, uint64_t address)
{
    return address | (uint64_t)thread->entry << VMS_TABLE_ADDRESS_BITS;
}

/* The oldest makes way: it is of a block whose free will never be reported. */
VMS_SLOW_PATH static void note_displacement(struct vms_thread *thread, struct vms_table_shard *shard, uint64_t address)
{
    uint64_t *recent = displacements_of(thread->writer, shard);
    for (size_t i = VMS_DISPLACEMENTS - 1; i; i--)
        recent[i] = recent[i - 1];
    recent[0] = displacement(thread, address);
}

/* A thread that took the address itself has not done so during its own realloc. */
static bool claim_displacement(struct vms_thread *thread, struct vms_table_shard *shard, uint64_t address)
{
    uint64_t *recent = displacements_of(thread->writer, shard);
    for (size_t i = 0; i < VMS_DISPLACEMENTS; i++) {
        if ((recent[i] & VMS_TABLE_ADDRESS_MASK) == address && recent[i] != displacement(thread, address)) {
            recent[i] = 0;
            return true;
        }
    }
    return false;
}

void vms_blocks_add(struct vms_thread *thread, uint64_t address, uint64_t size, uint32_t stack, uint32_t replaced)
{
    struct vms_writer *writer = thread->writer;
    uint32_t record = vms_records_prepare(thread, address, size, stack, NULL);
    struct vms_table_shard *shard = lock_shard(writer, address);
    bool fits = record && make_room(writer, shard);
    uint64_t lease = vms_records_lease(thread);
    if (replaced)
        vms_records_end(thread, replaced, lease);
    if (VMS_RARELY(!fits)) {
        atomic_fetch_add_explicit(&writer->table->dropped_blocks, 1, memory_order_relaxed);
        if (record)
            vms_pool_put(thread, record);
    } else {
        uint32_t stale = link_record(writer, shard, record);
        if (VMS_RARELY(stale)) {
            vms_records_end(thread, stale, lease);
            note_displacement(thread, shard, address);
        }
        vms_records_publish(thread, record, 0, lease);
    }
    vms_lock_release(&shard->sequence);
}

void vms_blocks_remove(struct vms_thread *thread, uint64_t address)
{
    struct vms_table_shard *shard = lock_shard(thread->writer, address);
    uint32_t record = unlink_record(thread->writer, shard, address);
    if (record)
        vms_records_end(thread, record, vms_records_lease(thread));
    vms_lock_release(&shard->sequence);
}

static void set_moving(struct vms_writer *writer, uint32_t record, bool moving)
{
    struct vms_table_block *block = &writer->blocks[record];
    vms_journal_note(writer, record);
    uint32_t life = atomic_load_explicit(&block->life, memory_order_relaxed) & ~(uint32_t)VMS_LIFE_MOVING;
    atomic_store_explicit(&block->life, moving ? life | VMS_LIFE_MOVING : life, memory_order_release);
}

uint32_t vms_blocks_detach(struct vms_thread *thread, uint64_t address, bool late)
{
    struct vms_table_shard *shard = lock_shard(thread->writer, address);
    uint32_t record =
        late && claim_displacement(thread, shard, address) ? 0 : unlink_record(thread->writer, shard, address);
    if (record)
        set_moving(thread->writer, record, true);
    vms_lock_release(&shard->sequence);
    return record;
}

void vms_blocks_reattach(struct vms_thread *thread, uint32_t record)
{
    struct vms_writer *writer = thread->writer;
    struct vms_table_shard *shard = lock_shard(writer, vms_table_block_address(&writer->blocks[record]));
    set_moving(writer, record, false);
    uint32_t stale = link_record(writer, shard, record);
    if (stale)
        vms_records_end(thread, stale, vms_records_lease(thread));
    vms_lock_release(&shard->sequence);
}

void vms_blocks_end_detached(struct vms_thread *thread, uint32_t record)
{
    struct vms_table_shard *shard =
        lock_shard(thread->writer, vms_table_block_address(&thread->writer->blocks[record]));
    vms_records_end(thread, record, vms_records_lease(thread));
    vms_lock_release(&shard->sequence);
}

bool vms_blocks_is_detached(const struct vms_writer *writer, uint32_t record)
{
    return record < atomic_load_explicit(&writer->table->areas[VMS_AREA_BLOCKS].used, memory_order_relaxed) &&
           atomic_load_explicit(&writer->blocks[record].life, memory_order_relaxed) & VMS_LIFE_MOVING;
}

void vms_blocks_reserve(struct vms_writer *writer, uint32_t count)
{
    uint32_t bits = 31 - (uint32_t)__builtin_clz(count / VMS_TABLE_MAPPING_SHARD * 3 / 2 | 1);
    for (size_t i = 0; bits > FIRST_BUCKET_BITS && i < VMS_TABLE_MAPPING_SHARD; i++)
        grow(writer, &writer->table->shards[i], bits);
}

/* The child has no other thread yet, so it takes no lock. */
__attribute__((flatten)) bool vms_blocks_inherit(struct vms_thread *thread, uint32_t record)
{
    struct vms_writer *writer = thread->writer;
    struct vms_table_shard *shard = shard_of(writer, vms_table_block_address(&writer->blocks[record]));
    if (!make_room(writer, shard)) {
        atomic_fetch_add(&writer->table->dropped_blocks, 1);
        return false;
    }
    uint32_t stale = link_record(writer, shard, record);
    if (VMS_RARELY(stale))
        vms_records_end(thread, stale, 0);
    vms_records_publish(thread, record, 0, 0);
    return true;
}
