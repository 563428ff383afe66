#include "agent/sources/recorder/lease.h"

#include "common/base/units.h"

#define LONGEST_QUEUE_NS (60 * VMS_SECOND)
#define NAP_NS (VMS_MILLISECOND / 5)

enum { EPOCH_MASK = UINT32_MAX >> VMS_LIFE_EPOCH_SHIFT };

static uint32_t tick_now(const struct vms_lease *lease)
{
    return (uint32_t)((vms_monotonic_ns() + lease->clock.lead_ns) / VMS_TABLE_TICK_NS) - lease->clock.shift;
}

static uint64_t claim(const struct vms_lease *lease)
{
    return vms_lease_word(lease->epoch, (tick_now(lease) + VMS_LEASE_TICKS) | 1);
}

static bool try_to_take(struct vms_lease *lease)
{
    uint64_t old = atomic_load(&lease->table->lease);
    if (vms_lease_is_held(old) && !vms_lease_has_expired(old, tick_now(lease)))
        return false;
    lease->epoch = (vms_lease_epoch(old) + 1) & EPOCH_MASK;
    lease->word = claim(lease);
    return atomic_compare_exchange_strong(&lease->table->lease, &old, lease->word);
}

static void await_changes(struct vms_lease *lease, uint64_t patience_ns)
{
    uint64_t deadline = vms_monotonic_ns() + patience_ns;
    for (size_t i = 0; i < VMS_TABLE_SHARDS; i++) {
        _Atomic uint32_t *sequence = &lease->table->shards[i].sequence;
        uint32_t seen = atomic_load(sequence);
        while (seen & 1 && atomic_load(sequence) == seen && vms_monotonic_ns() < deadline && vms_lease_renew(lease))
            vms_sleep_ns(NAP_NS);
        lease->unfinished[i] = seen & 1 && atomic_load(sequence) == seen ? seen : 0;
    }
}

bool vms_lease_take(struct vms_lease *lease, struct vms_table *table, uint64_t patience_ns, struct vms_error *err)
{
    lease->table = table;
    for (uint64_t deadline = vms_monotonic_ns() + LONGEST_QUEUE_NS; !try_to_take(lease); vms_sleep_ns(NAP_NS))
        if (vms_monotonic_ns() > deadline)
            return vms_fail(err, VMS_ERR_BUSY, "try again when fewer snapshots of it are being taken",
                            "other readers keep the recorder's table busy");
    lease->tick = tick_now(lease);
    await_changes(lease, patience_ns);
    return true;
}

static bool replace(struct vms_lease *lease, uint64_t word)
{
    uint64_t expected = lease->word;
    if (!atomic_compare_exchange_strong(&lease->table->lease, &expected, word))
        return false;
    lease->word = word;
    return true;
}

bool vms_lease_renew(struct vms_lease *lease)
{
    return replace(lease, claim(lease));
}

bool vms_lease_release(struct vms_lease *lease)
{
    bool steady = true;
    atomic_thread_fence(memory_order_seq_cst);
    for (size_t i = 0; i < VMS_TABLE_SHARDS; i++)
        if (lease->unfinished[i] && atomic_load(&lease->table->shards[i].sequence) != lease->unfinished[i])
            steady = false;
    return replace(lease, vms_lease_word(lease->epoch, 0)) && steady;
}
