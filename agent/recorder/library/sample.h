/* Sampling by bytes. The distances between sampled bytes are exponential, so each block's chance depends on its size
 * alone. Being memoryless, any number of separate credits sample as one does. */
#pragma once

#include "agent/recorder/abi/table.h"

struct vms_thread;

enum { VMS_SAMPLE_FILTER_SIZE = 1 << 18, VMS_SAMPLE_FILTER_GRAIN_BITS = 8 };

/* 0 when every block is recorded. */
extern uint64_t vms_sample_interval __attribute__((visibility("hidden")));
/* How many sampled blocks start in each grain of addresses, so that most frees need no search. */
extern _Atomic uint8_t vms_sample_filter[VMS_SAMPLE_FILTER_SIZE] __attribute__((visibility("hidden")));

void vms_sample_configure(void);
/* In its place, for a recording that is attached and later ends. */
void vms_sample_begin(uint64_t interval);
void vms_sample_end(void);
/* For a child of fork, which counts its blocks afresh. */
void vms_sample_forget(void);
/* Whether to record this block. A credit is one thread's bytes until its next sample, and at first 0. */
bool vms_sample_takes(struct vms_thread *thread, uint64_t *credit, uint64_t size);
/* Notes that a sampled block begins (1) or ends (-1). Returns the bytes that it stands for. */
uint64_t vms_sample_count(uint64_t address, uint64_t size, int change);

/* True if the credit covers the block, which then needs no report. Never true unless sampling has begun. */
static inline bool vms_sample_passes(uint64_t *credit, uint64_t size)
{
    uint64_t cost = vms_table_sample_cost(size);
    if (cost >= *credit)
        return false;
    *credit -= cost;
    return true;
}

static inline _Atomic uint8_t *vms_sample_grain(uint64_t address)
{
    return &vms_sample_filter[(address >> VMS_SAMPLE_FILTER_GRAIN_BITS) % VMS_SAMPLE_FILTER_SIZE];
}

/* True only if sampling has begun and the block has no record. */
static inline bool vms_sample_passed(const void *block)
{
    return vms_sample_interval && !atomic_load_explicit(vms_sample_grain((uintptr_t)block), memory_order_relaxed);
}
