/* The arithmetic is in fixed point, since floating point would set the program's exception flags. */
#include "agent/recorder/library/sample.h"

#include <stdlib.h>
#include <string.h>

#include "agent/recorder/library/writer.h"

enum { FRACTION_BITS = 24 };
#define ONE (UINT64_C(1) << FRACTION_BITS)
#define LN_2 UINT64_C(11629080)

uint64_t vms_sample_interval;
_Atomic uint8_t vms_sample_filter[VMS_SAMPLE_FILTER_SIZE];

void vms_sample_configure(void)
{
    const char *text = getenv(VMS_SAMPLE_VARIABLE);
    uint64_t interval = text ? strtoull(text, NULL, 10) : 0;
    vms_sample_interval = interval <= VMS_TABLE_LONGEST_INTERVAL ? interval : 0;
}

void vms_sample_forget(void)
{
    if (vms_sample_interval)
        memset((void *)vms_sample_filter, 0, sizeof vms_sample_filter);
}

void vms_sample_begin(uint64_t interval)
{
    vms_sample_interval = interval <= VMS_TABLE_LONGEST_INTERVAL ? interval : 0;
    vms_sample_forget();
}

void vms_sample_end(void)
{
    if (vms_sample_interval)
        vms_os_discard((void *)vms_sample_filter, sizeof vms_sample_filter);
    vms_sample_interval = 0;
}

static uint64_t next_random(struct vms_thread *thread)
{
    if (!thread->random)
        thread->random = (vms_os_thread_id() << 32 | vms_os_tick()) * VMS_GOLDEN_RATIO ^ (uintptr_t)thread;
    uint64_t value = thread->random += VMS_GOLDEN_RATIO;
    for (int round = 0; round < 3; round++)
        value = (value ^ value >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return value ^ value >> 32;
}

/* -ln(value / 2^64). Each squaring of the mantissa gives one more bit of its logarithm. */
static uint64_t negative_log(uint64_t value)
{
    int zeros = __builtin_clzll(value);
    uint64_t mantissa = value << zeros >> 32, fraction = 0;
    for (int i = 0; i < FRACTION_BITS; i++) {
        mantissa *= mantissa;
        uint64_t bit = mantissa >> 63;
        fraction = fraction << 1 | bit;
        mantissa >>= 31 + bit;
    }
    return (((uint64_t)zeros + 1) * ONE - fraction) * LN_2 >> FRACTION_BITS;
}

static uint64_t draw_credit(struct vms_thread *thread)
{
    return 1 + (negative_log(next_random(thread) | 1) * vms_sample_interval >> FRACTION_BITS);
}

VMS_SLOW_PATH bool vms_sample_takes(struct vms_thread *thread, uint64_t *credit, uint64_t size)
{
    if (!*credit)
        *credit = draw_credit(thread);
    if (vms_sample_passes(credit, size))
        return false;
    *credit = draw_credit(thread);
    return true;
}

/* size / (1 - e^-x), where x is the block's cost in intervals. It serves the peak; readers work out their own. */
static uint64_t weight_of(uint64_t size)
{
    enum { SQUARINGS = 16, CERTAIN = 16 };
    uint64_t cost = vms_table_sample_cost(size), interval = vms_sample_interval;
    if (cost / CERTAIN >= interval)
        return size;
    if (cost * CERTAIN < interval)
        return size * interval / cost + size / 2;
    uint64_t x = (cost << FRACTION_BITS) / interval;
    uint64_t missed = -(x << (64 - FRACTION_BITS - SQUARINGS)); /* 1 - x / 2^16, with 64 bits of fraction */
    for (int i = 0; i < SQUARINGS; i++)
        missed = (uint64_t)((__uint128_t)missed * missed >> 64);
    return (size << FRACTION_BITS) / (ONE - (missed >> (64 - FRACTION_BITS)));
}

/* A count that overflows stays at its highest, which only costs searches. */
VMS_SLOW_PATH uint64_t vms_sample_count(uint64_t address, uint64_t size, int change)
{
    _Atomic uint8_t *grain = vms_sample_grain(address);
    uint8_t count = atomic_load(grain);
    while (count != UINT8_MAX && !atomic_compare_exchange_weak(grain, &count, (uint8_t)(count + change)))
        continue;
    return weight_of(size);
}
