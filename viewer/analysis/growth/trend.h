/* What the size of one thing does over time. It is judged by its floor, the least that it holds from each moment on:
 * buffers that come and go do not lift a floor, and a leak does. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* In the order in which they deserve a look. */
enum vms_trend {
    VMS_TREND_STEADY,   /* the floor rises evenly, to the end */
    VMS_TREND_UNPROVEN, /* so it does, but the series is too short to tell that from chance; it is called "rising" */
    VMS_TREND_RISING,   /* it is still rising, but unevenly or too few times to tell */
    VMS_TREND_RECYCLED, /* it rises, but old blocks are being freed */
    VMS_TREND_SLOWING,  /* it rises less and less, as a cache does while it fills */
    VMS_TREND_LEVELLED, /* it rose, and has stopped */
    VMS_TREND_VARYING,  /* it falls about as much as it rises */
    VMS_TREND_FELL,
};

enum {
    VMS_TREND_MOST_READINGS = 33,
    VMS_TREND_LEAST_READINGS = 5, /* for anything to be steady */
};

struct vms_reading {
    uint64_t bytes;
    float time; /* since the run began */
    float blocks;
    float age; /* summed over the blocks, in the unit of `time`; NAN if unknown */
};

/* The readings are in order of time, and there are at least two. A rise below `chance` may be a sampling error. */
enum vms_trend vms_trend_of(const struct vms_reading *readings, size_t count, double chance);
const char *vms_trend_name(enum vms_trend trend);
