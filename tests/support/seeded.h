/* Random numbers that are the same on every system, so that a failing seed can be run again. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

/* How many random faults a test tries. The soak asks for more, and the slow sanitized build for fewer. */
static inline unsigned long vms_test_rounds(const char *variable, unsigned long usual)
{
    const char *wanted = getenv(variable);
    return wanted ? strtoul(wanted, NULL, 10) : usual;
}

/* SplitMix64. From 0 up to, but not including, 1. */
static inline double vms_test_random(uint64_t *state)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)((mixed ^ mixed >> 31) >> 11) * 0x1p-53;
}

static inline uint32_t vms_test_below(uint64_t *state, uint32_t limit)
{
    return (uint32_t)(vms_test_random(state) * limit);
}

static inline double vms_test_gaussian(uint64_t *random)
{
    double radius = sqrt(-2 * log(1 - vms_test_random(random)));
    return radius * cos(2 * M_PI * vms_test_random(random));
}
