/* The entries of a tally through one run of a program, in memory that does not grow with the run's length. It
 * keeps each entry's lowest reading in each of a few stretches of time, so neither the number of points nor their
 * spacing changes the verdict. Zeroed is empty. */
#pragma once

#include "viewer/analysis/growth/chance.h"
#include "viewer/analysis/growth/tally.h"

struct vms_entry_history {
    struct vms_usage first, last;
    uint64_t highest, deepest_fall;
    struct vms_movement bytes, blocks;
    double oldest;       /* the highest mean age of its blocks, in seconds; infinite if one was unknown */
    double area, moment; /* the integrals of bytes, and of bytes times time, over what was added since the first */
};

struct vms_history {
    bool counts_standstills; /* set it if the entries can fall, or stand still, whether or not the program has work */

    VMS_VEC(struct vms_entry_history) entries; /* as in the tally */
    size_t points;
    double span; /* from the first point to the last */

    VMS_VEC(struct vms_stretch) stretches;
    double last_time, busy_time;
    size_t changes, falls; /* points at which any entry did so */
    struct vms_noise byte_noise, block_noise;
};

/* `time` is in seconds if the usage has ages, else in any unit. */
void vms_history_add(struct vms_history *history, const struct vms_tally *tally, double time);
void vms_history_deinit(struct vms_history *history);

/* It is steady only if the noise in all the entries is unlikely to have made such a rise. */
enum vms_trend vms_history_trend(const struct vms_history *history, size_t entry);
/* The slope of the line that fits best, in bytes per unit of time. NAN if no time passed. */
double vms_history_rate(const struct vms_history *history, size_t entry);
