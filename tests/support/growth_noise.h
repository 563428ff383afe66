/* Seeded series whose rows are all one kind of noise, but for one leak or none, and what `growth` makes of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum vms_test_noise {
    NOISE_RESIZED,    /* one buffer of any size up to a limit */
    NOISE_SPIKY,      /* the same, but log-normal */
    NOISE_FEW_SIZES,  /* the same, of one to five pages */
    NOISE_QUEUE,      /* up to 200 equal blocks */
    NOISE_DRIFTING,   /* a number of blocks that returns to its level over about five points */
    NOISE_FLUSHED,    /* gains blocks evenly, and loses all at one point in three */
    NOISE_WALK,       /* a buffer whose size is a random walk */
    NOISE_BLOCK_WALK, /* one block more or less at each point */
    NOISE_RARE_WALK,  /* the same at one point in five */
    NOISE_COUNT,
};

extern const char *const vms_test_noise_names[NOISE_COUNT];

struct vms_test_noisy_series {
    enum vms_test_noise noise;
    size_t rows, points;
    bool with_leak; /* a further row, which gains 50 blocks at each point, give or take a fifth */
};

struct vms_test_noisy_verdict {
    bool false_alarm, found_leak;
};

/* The blocks have no ages, which would give noise away. */
struct vms_test_noisy_verdict vms_test_judge_noise(struct vms_test_noisy_series series, uint64_t seed);
