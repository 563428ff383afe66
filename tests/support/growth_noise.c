#include "tests/support/growth_noise.h"

#include <math.h>

#include "tests/support/seeded.h"
#include "viewer/analysis/growth/history.h"

enum { BLOCK_SIZE = 64, WALK_START = 10000 };

const char *const vms_test_noise_names[NOISE_COUNT] = {"resized", "spiky", "few sizes",  "queue",    "drifting",
                                                       "flushed", "walk",  "block walk", "rare walk"};

static struct vms_usage buffer_of(double bytes)
{
    return (struct vms_usage){(uint64_t)bytes, 1, NAN, 0};
}

static struct vms_usage blocks_of(double count)
{
    return (struct vms_usage){(uint64_t)count * BLOCK_SIZE, (uint64_t)count, NAN, 0};
}

/* `level` starts as a standard normal number. */
static struct vms_usage advance(enum vms_test_noise noise, double *level, uint64_t *random)
{
    switch (noise) {
    case NOISE_RESIZED:
        return buffer_of(1 + vms_test_below(random, 100000));
    case NOISE_SPIKY:
        return buffer_of(1 + 10000 * exp(vms_test_gaussian(random)));
    case NOISE_FEW_SIZES:
        return buffer_of(4096 * (1 + vms_test_below(random, 5)));
    case NOISE_QUEUE:
        return blocks_of(vms_test_below(random, 201));
    case NOISE_DRIFTING:
        *level = 0.8 * *level + 0.6 * vms_test_gaussian(random);
        return blocks_of(fmax(0, 1000 + 200 * *level));
    case NOISE_FLUSHED:
        *level = vms_test_below(random, 3) ? fabs(*level) + 50 : 50 * vms_test_random(random);
        return blocks_of(*level);
    case NOISE_WALK:
        *level += 1000 * (2 * vms_test_random(random) - 1);
        return buffer_of(100 * WALK_START + *level);
    default:
        if (noise == NOISE_BLOCK_WALK || !vms_test_below(random, 5))
            *level += vms_test_below(random, 2) ? 1 : -1;
        return blocks_of(WALK_START + *level);
    }
}

struct vms_test_noisy_verdict vms_test_judge_noise(struct vms_test_noisy_series series, uint64_t seed)
{
    size_t count = series.rows + series.with_leak;
    VMS_AUTO_FREE struct vms_tally_entry *entries = vms_alloc(count, sizeof *entries);
    VMS_AUTO_FREE double *levels = vms_alloc(series.rows, sizeof *levels);
    VMS_SCOPED(vms_history_deinit) struct vms_history history = {0};
    for (size_t i = 0; i < series.rows; i++)
        levels[i] = vms_test_gaussian(&seed);
    double leaked = 0;
    for (size_t point = 0; point < series.points; point++) {
        for (size_t i = 0; i < series.rows; i++)
            entries[i].usage = advance(series.noise, &levels[i], &seed);
        leaked += 40 + 20 * vms_test_random(&seed);
        if (series.with_leak)
            entries[series.rows].usage = blocks_of(leaked);
        vms_history_add(&history, &(struct vms_tally){.entries = {entries, count, count}}, (double)point);
    }
    struct vms_test_noisy_verdict verdict = {0};
    for (size_t i = 0; i < count; i++)
        *(i < series.rows ? &verdict.false_alarm : &verdict.found_leak) |=
            vms_history_trend(&history, i) == VMS_TREND_STEADY;
    return verdict;
}
