/* Seeded random programs, whose stacks leak or only seem to, and what `growth` makes of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum vms_test_shape {
    SHAPE_LEAK,
    SHAPE_DRIP,          /* a leak of 6 to 20 large blocks */
    SHAPE_LEAK_IN_CHURN, /* from a stack that also has a sawtooth, of up to a third of the leak */
    SHAPE_LEAK_IN_CACHE, /* from a stack that also fills a cache */
    SHAPE_QUEUE_CACHE,   /* fills evenly by 5% to 80% of the run, and then evicts its oldest */
    SHAPE_RANDOM_CACHE,  /* evicts at random, and is 86% full or more at the end */
    SHAPE_SAWTOOTH,      /* with 2 to 20 teeth */
    SHAPE_STEPS,         /* one to three */
    SHAPE_NOISE,
    SHAPE_WANDER, /* a working set that drifts with the load */
    SHAPE_COUNT,
    FIRST_HARMLESS_SHAPE = SHAPE_QUEUE_CACHE,
};

extern const char *const vms_test_shape_names[SHAPE_COUNT];

struct vms_test_mix {
    bool with_leaks, with_ages;
    size_t least_points, most_points; /* half of the series are thinned, the older the more */
};

struct vms_test_tally {
    size_t stacks[SHAPE_COUNT], steady[SHAPE_COUNT];
    size_t series, leaks_first, alarms; /* series with every leak above all else; with something harmless steady */
};

void vms_test_judge_mix(struct vms_test_mix mix, uint64_t seed, struct vms_test_tally *tally);
