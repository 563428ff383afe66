/* Stacks form a tree, so they share their callers. Each is found by a 63-bit hash of all its frames, with one probe
 * and no lock however deep it is. Among a million stacks, the odds that any two share a hash are 1 in 18 million. */
#include "agent/recorder/library/writer.h"

enum { FIRST_SLOTS = 1 << 8 };

/* Of the stacks that have allocated, which are far fewer than the tree's nodes. A probe touches one cache line. The
 * slots are apart from this, since those of an outgrown index turn to zeros while threads may still probe them. */
struct vms_stack_index {
    struct slot {
        _Atomic uint64_t hash; /* 0 if empty; stored last */
        _Atomic uint32_t stack;
    } * slots;
    uint32_t mask, count;
};

static uint64_t mix(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)a * (b ^ VMS_GOLDEN_RATIO);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Never 0. It takes two frames with each multiplication. */
static uint64_t hash_frames(const uint64_t *frames, size_t depth)
{
    uint64_t hash = mix(depth % 2 ? frames[depth - 1] : VMS_GOLDEN_RATIO, 0);
    for (size_t i = 0; i + 1 < depth; i += 2)
        hash = mix(hash ^ frames[i], frames[i + 1]);
    return hash | UINT64_C(1) << 63;
}

static uint32_t find(const struct vms_writer *writer, uint64_t hash)
{
    const struct vms_stack_index *index = atomic_load_explicit(&writer->stack_index, memory_order_acquire);
    if (VMS_RARELY(!index))
        return 0;
    for (uint32_t at = (uint32_t)hash;; at++) {
        const struct slot *slot = &index->slots[at & index->mask];
        uint64_t held = atomic_load_explicit(&slot->hash, memory_order_acquire);
        if (held == hash)
            return atomic_load_explicit(&slot->stack, memory_order_relaxed);
        if (!held)
            return 0;
    }
}

static void insert(struct vms_stack_index *index, uint64_t hash, uint32_t stack)
{
    uint32_t at = (uint32_t)hash & index->mask;
    while (atomic_load_explicit(&index->slots[at].hash, memory_order_relaxed))
        at = (at + 1) & index->mask;
    atomic_store_explicit(&index->slots[at].stack, stack, memory_order_relaxed);
    atomic_store_explicit(&index->slots[at].hash, hash, memory_order_release);
    index->count++;
}

/* The index, with room for one more, or NULL. */
static struct vms_stack_index *roomy_index(struct vms_writer *writer)
{
    struct vms_stack_index *old = atomic_load_explicit(&writer->stack_index, memory_order_relaxed);
    if (old && old->count < old->mask / 2)
        return old;
    size_t count = old ? 2 * ((size_t)old->mask + 1) : FIRST_SLOTS, bytes = count * sizeof(struct slot);
    struct slot *slots = vms_private_take(writer, bytes, bytes);
    struct vms_stack_index *index = slots ? vms_private_take(writer, sizeof *index, sizeof *index) : NULL;
    if (!index)
        return NULL;
    *index = (struct vms_stack_index){.slots = slots, .mask = (uint32_t)(count - 1)};
    for (size_t i = 0; old && i <= old->mask; i++)
        if (old->slots[i].hash)
            insert(index, old->slots[i].hash, old->slots[i].stack);
    atomic_store_explicit(&writer->stack_index, index, memory_order_release);
    if (old)
        vms_private_discard(writer, old->slots, bytes / 2);
    return index;
}

/* The node for a call from `caller`, which is new if need be; 0 if there is no room. A node's callees form a digital
 * search tree on the bits of their frames' hashes, so even thousands of them are found in a few steps. */
static uint32_t callee_of(struct vms_writer *writer, uint32_t caller, uint64_t frame)
{
    uint32_t *link = caller ? &writer->stacks[caller].callees : &writer->outermost_frames;
    for (uint64_t path = mix(frame, 0); *link && writer->stacks[*link].frame != frame; path >>= 1)
        link = &writer->stacks[*link].siblings[path & 1];
    if (!*link) {
        *link = vms_area_take(writer, VMS_AREA_STACKS, 1);
        if (*link)
            writer->stacks[*link] = (struct vms_table_stack){.frame = frame, .caller = caller};
    }
    return *link;
}

VMS_SLOW_PATH static uint32_t add(struct vms_writer *writer, const uint64_t *frames, size_t depth, uint64_t hash)
{
    uint32_t stack = 0;
    vms_lock_take(&writer->stack_lock);
    while (depth && (stack = callee_of(writer, stack, frames[depth - 1])))
        depth--;
    struct vms_stack_index *index = stack && !find(writer, hash) ? roomy_index(writer) : NULL;
    if (index)
        insert(index, hash, stack);
    vms_lock_release(&writer->stack_lock);
    return stack;
}

uint32_t vms_stacks_intern(struct vms_thread *thread, size_t depth)
{
    if (VMS_RARELY(depth > VMS_TABLE_DEEPEST_STACK))
        thread->frames[VMS_TABLE_DEEPEST_STACK] = VMS_FRAME_CUT;
    uint64_t hash = hash_frames(thread->frames, depth);
    uint32_t stack = find(thread->writer, hash);
    return VMS_RARELY(!stack) ? add(thread->writer, thread->frames, depth, hash) : stack;
}

static uint32_t unless_later(const struct vms_writer *writer, uint32_t stack)
{
    return stack < writer->used[VMS_AREA_STACKS] ? stack : 0;
}

void vms_stacks_inherit(struct vms_writer *writer, const struct vms_writer *parent)
{
    writer->outermost_frames = unless_later(writer, parent->outermost_frames);
    for (uint32_t i = 1; i < writer->used[VMS_AREA_STACKS]; i++) {
        struct vms_table_stack *stack = &writer->stacks[i];
        stack->siblings[0] = unless_later(writer, stack->siblings[0]);
        stack->siblings[1] = unless_later(writer, stack->siblings[1]);
        stack->callees = unless_later(writer, stack->callees);
    }
}
