/* Which snapshots give way to a new one. What a person named never does. */
#include "agent/daemon/store/internal.h"

/* Of the quota: watches are thinned before anything expires while they use more than the first, and the programs of
 * one user may use the second. */
enum { WATCHES_SHARE = 2, PROGRAMS_SHARE = 8 };

bool vms_store_fail_full(const struct vms_store *store, uint64_t kept_bytes, struct vms_error *err)
{
    if (!kept_bytes)
        return vms_fail(err, VMS_ERR_STORE_FULL,
                        "give the agent a larger quota, in vmagent.conf or with `vmagent --quota`",
                        "the snapshot does not fit in the store's quota of %s", vms_size_label(store->quota).text);
    return vms_fail(err, VMS_ERR_STORE_FULL,
                    "make room with `vmclient delete` or `vmclient prune`, take it with --no-store -o FILE, or raise "
                    "`vmagent --quota`",
                    "the store is full: named snapshots use %s of its quota of %s", vms_size_label(kept_bytes).text,
                    vms_size_label(store->quota).text);
}

bool vms_store_check_programs_share(const struct vms_store *store, uint64_t size, struct vms_error *err)
{
    return size <= store->quota / PROGRAMS_SHARE ||
           vms_fail(err, VMS_ERR_STORE_FULL, "take it with `vmclient take`, or raise `vmagent --quota`",
                    "the snapshot is over the %s that one user's programs may use",
                    vms_size_label(store->quota / PROGRAMS_SHARE).text);
}

static bool choose_for_program(struct vms_store *store, const char *owner, uint64_t size, uint64_t *victim,
                               struct vms_error *err)
{
    if (!vms_index_oldest_from_programs(&store->index, owner, victim, err))
        return false;
    return *victim || vms_fail(err, VMS_ERR_STORE_FULL, "make room with `vmclient prune`, or raise `vmagent --quota`",
                               "a snapshot of %s does not fit: the store is full, or it is over the %s that one user's "
                               "programs may use",
                               vms_size_label(size).text, vms_size_label(store->quota / PROGRAMS_SHARE).text);
}

static bool choose_for_others(struct vms_store *store, const struct vms_index_usage *usage, uint64_t *victim,
                              struct vms_error *err)
{
    struct vms_index *index = &store->index;
    if (usage->watch_bytes > store->quota / WATCHES_SHARE && !vms_index_next_to_thin(index, victim, err))
        return false;
    if (!*victim && !vms_index_oldest_to_expire(index, victim, err))
        return false;
    if (!*victim && !vms_index_next_to_thin(index, victim, err))
        return false;
    return *victim || vms_store_fail_full(store, usage->bytes, err);
}

bool vms_store_evict(struct vms_store *store, const Vms__Header *header, uint64_t size, vms_ids *dropped,
                     struct vms_error *err)
{
    bool from_program = header->origin == VMS__ORIGIN__PROGRAM;
    for (;;) {
        struct vms_index_usage usage;
        uint64_t own_bytes = 0, victim = 0;
        if (!vms_index_usage(&store->index, &usage, err) ||
            (from_program && !vms_index_bytes_from_programs(&store->index, header->owner, &own_bytes, err)))
            return false;
        if (usage.bytes + size <= store->quota && (!from_program || own_bytes + size <= store->quota / PROGRAMS_SHARE))
            return true;
        bool chosen = from_program ? choose_for_program(store, header->owner, size, &victim, err)
                                   : choose_for_others(store, &usage, &victim, err);
        if (!chosen || !vms_index_remove(&store->index, victim, err))
            return false;
        vms_vec_push(dropped, victim);
    }
}
