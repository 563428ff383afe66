/* What is known about each return address: its image and its unwind rule. Lookups take no lock. */
#pragma once

#include "agent/recorder/library/linux/cfi.h"
#include "agent/recorder/library/writer.h"

struct vms_code_site {
    uint64_t frame; /* as in vms_table_stack */
    struct vms_rule rule;
};

struct vms_code_slot {
    _Atomic uint64_t frame; /* 0 if empty; stored last */
    struct vms_rule rule;
};

struct vms_code_cache {
    struct vms_code_slot *slots;
    size_t mask, used;
    struct vms_code_images *images;
};

void vms_code_prepare(void);
bool vms_code_is_loader(const void *address);
bool vms_code_is_recorder(const void *address);
/* Told of every free by the loader, since that is how the unloading of an image shows. */
void vms_code_notice_free(struct vms_writer *writer, const void *block);

/* NULL if there is no memory. An outgrown cache stays valid for the frames of a running thread. */
const struct vms_code_cache *vms_code_cache(struct vms_writer *writer);
struct vms_code_site vms_code_search(struct vms_writer *writer, uint64_t return_address);

/* Calls are at least 2 bytes apart and mostly much more, so the address itself spreads well enough. On arm64 its last
 * two bits are always 0. */
static inline size_t vms_code_home(uint64_t return_address, size_t mask)
{
#ifdef __aarch64__
    return_address >>= 2;
#endif
    return return_address & mask;
}

static inline struct vms_code_site vms_code_site(struct vms_writer *writer, const struct vms_code_slot *slots,
                                                 size_t mask, uint64_t return_address)
{
    const struct vms_code_slot *slot = &slots[vms_code_home(return_address, mask)];
    uint64_t frame = atomic_load_explicit(&slot->frame, memory_order_acquire);
    if (VMS_RARELY((frame & VMS_TABLE_ADDRESS_MASK) != return_address))
        return vms_code_search(writer, return_address);
    return (struct vms_code_site){frame, slot->rule};
}

/* Adds a frame to a stack and returns its new depth. The recorder's own frames are left out, and so is a lone frame
 * that one of them called: the C++ library's operator new. */
static inline size_t vms_code_push(uint64_t *frames, size_t depth, struct vms_code_site site)
{
    if (VMS_RARELY(site.rule.in_recorder))
        return depth == 1 ? 0 : depth;
    frames[depth] = site.frame;
    return depth + 1;
}

/* Nothing is mapped in the first page, and a frame has no room for a higher address. */
static inline bool vms_code_is_plausible(uint64_t return_address)
{
    return return_address - 4096 <= VMS_TABLE_ADDRESS_MASK - 4096;
}
