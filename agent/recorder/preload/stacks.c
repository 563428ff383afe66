/* Stacks form a tree, so they share their callers. Each is found by a 64-bit hash of all its frames, with one probe
 * and no lock however deep it is. Among a million stacks, the odds that any two share a hash are 1 in 30 million. */
#include "agent/recorder/preload/writer.h"

enum { FIRST_SLOTS = 1 << 10 };

/* The slots are apart from this, since those of an outgrown index turn to zeros while threads may still probe them. */
struct vms_stack_index {
    _Atomic uint32_t *slots;
    uint32_t mask, count;
};

static uint64_t extend_hash(uint64_t callers, uint64_t frame)
{
    __uint128_t product = (__uint128_t)(callers ^ frame) * VMS_GOLDEN_RATIO;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint32_t find(const struct vms_writer *writer, uint64_t hash)
{
    const struct vms_stack_index *index = atomic_load_explicit(&writer->stack_index, memory_order_acquire);
    if (VMS_RARELY(!index))
        return 0;
    for (uint32_t slot = (uint32_t)hash;; slot++) {
        uint32_t stack = atomic_load_explicit(&index->slots[slot & index->mask], memory_order_acquire);
        if (!stack || writer->stacks[stack].hash == hash)
            return stack;
    }
}

static void insert(struct vms_stack_index *index, uint64_t hash, uint32_t stack)
{
    uint32_t slot = (uint32_t)hash;
    while (atomic_load_explicit(&index->slots[slot & index->mask], memory_order_relaxed))
        slot++;
    atomic_store_explicit(&index->slots[slot & index->mask], stack, memory_order_release);
    index->count++;
}

/* The index, with room for one more, or NULL. */
static struct vms_stack_index *roomy_index(struct vms_writer *writer)
{
    struct vms_stack_index *old = atomic_load_explicit(&writer->stack_index, memory_order_relaxed);
    if (old && old->count < old->mask / 3)
        return old;
    size_t slots = old ? 2 * ((size_t)old->mask + 1) : FIRST_SLOTS, bytes = slots * sizeof(uint32_t);
    _Atomic uint32_t *memory = vms_private_take(writer, bytes, bytes);
    struct vms_stack_index *index = memory ? vms_private_take(writer, sizeof *index, sizeof *index) : NULL;
    if (!index)
        return NULL;
    *index = (struct vms_stack_index){.slots = memory, .mask = (uint32_t)(slots - 1)};
    for (uint32_t stack = 1; old && stack <= old->count; stack++)
        insert(index, writer->stacks[stack].hash, stack);
    atomic_store_explicit(&writer->stack_index, index, memory_order_release);
    if (old)
        vms_private_discard(writer, (void *)old->slots, bytes / 2);
    return index;
}

static uint32_t add_frame(struct vms_writer *writer, uint32_t caller, uint64_t frame, uint64_t hash)
{
    struct vms_stack_index *index = roomy_index(writer);
    uint32_t stack = index ? vms_area_take(writer, VMS_AREA_STACKS, 1) : 0;
    if (stack) {
        writer->stacks[stack] = (struct vms_table_stack){.frame = frame, .hash = hash, .caller = caller};
        insert(index, hash, stack);
    }
    return stack;
}

VMS_SLOW_PATH static uint32_t add(struct vms_writer *writer, const uint64_t *frames, size_t depth)
{
    uint64_t hash = 0;
    uint32_t stack = 0;
    vms_lock_take(&writer->stack_lock);
    while (depth--) {
        hash = extend_hash(hash, frames[depth]);
        uint32_t known = find(writer, hash);
        stack = known ? known : add_frame(writer, stack, frames[depth], hash);
        if (!stack)
            break;
    }
    vms_lock_release(&writer->stack_lock);
    return stack;
}

uint32_t vms_stacks_intern(struct vms_thread *thread, size_t depth)
{
    if (VMS_RARELY(depth > VMS_TABLE_DEEPEST_STACK))
        thread->frames[VMS_TABLE_DEEPEST_STACK] = VMS_FRAME_CUT;
    uint64_t hash = 0;
    for (size_t i = depth; i--;)
        hash = extend_hash(hash, thread->frames[i]);
    uint32_t stack = find(thread->writer, hash);
    return VMS_RARELY(!stack) ? add(thread->writer, thread->frames, depth) : stack;
}
