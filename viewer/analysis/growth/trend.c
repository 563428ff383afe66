#include "viewer/analysis/growth/trend.h"

#include <math.h>
#include <stdbool.h>

#include "common/base/memory.h"

/* A series this short was probably taken by hand, a snapshot after each round of work, whatever the time between. */
enum { MOST_BY_HAND = 12 };

static const double LEAST_SHARE = 0.3;   /* of the typical quarter's rise, that each quarter must have */
static const double SLOWER = 0.9;        /* a quarter with less of the rise of the one before it */
static const double BENT = 0.8;          /* the same, where one quarter alone must show it */
static const double NOISE_MARGIN = 2;    /* times the deepest fall, that a rise must be */
static const double LONGEST_PAUSE = 0.1; /* of the run, since the last rise; or, if that is longer, */
static const double USUAL_PAUSES = 2.5;  /* times the mean pause between rises */
static const double LONGEST_STAIR = 0.4; /* of the run, without a rise */
static const double AGE_ERROR = 1.15;    /* mean ages are stored to within an eighth */
static const double LEAST_AGEING = 0.7;  /* of what blocks would age if none were freed */

struct floor {
    size_t count, rises;
    double time[VMS_TREND_MOST_READINGS]; /* from 0 to 1 */
    double height[VMS_TREND_MOST_READINGS];
    double deepest_fall;
};

static struct floor find_floor(const struct vms_reading *readings, size_t count, bool of_blocks)
{
    struct floor floor = {.count = count};
    double span = readings[count - 1].time, least = INFINITY;
    for (size_t i = count; i-- > 0;) {
        double value = of_blocks ? readings[i].blocks : (double)readings[i].bytes;
        floor.rises += i + 1 < count && value < least;
        least = fmin(least, value);
        floor.height[i] = least;
        floor.time[i] = span > 0 ? readings[i].time / span : (double)i / (double)(count - 1);
        floor.deepest_fall = fmax(floor.deepest_fall, value - least);
    }
    return floor;
}

static double height_at(const struct floor *floor, double time)
{
    size_t next = 0;
    while (next + 1 < floor->count && floor->time[next] < time)
        next++;
    if (!next || floor->time[next] <= time)
        return floor->height[next];
    double share = (time - floor->time[next - 1]) / (floor->time[next] - floor->time[next - 1]);
    return floor->height[next - 1] + share * (floor->height[next] - floor->height[next - 1]);
}

static double rise_between(const struct floor *floor, double from, double to)
{
    return height_at(floor, to) - height_at(floor, from);
}

static bool has_stopped(const struct floor *floor)
{
    /* A full cache's floor still creeps up by chance. */
    double top = height_at(floor, 1) - rise_between(floor, 0.25, 1) / 50;
    double first = 0, last = 0, rises = 0;
    for (size_t i = 1; i < floor->count && floor->height[i - 1] < top; i++) {
        if (floor->height[i] > floor->height[i - 1]) {
            first = rises++ > 0 ? first : floor->time[i];
            last = floor->time[i];
        }
    }
    /* What rose at every reading, and then missed two, has no usual pause. */
    bool was_unbroken = floor->deepest_fall == 0 && floor->rises + 2 < floor->count &&
                        floor->height[floor->rises] == floor->height[floor->count - 1];
    return 1 - last > fmax(LONGEST_PAUSE, rises > 1 && !was_unbroken ? USUAL_PAUSES * (last - first) / (rises - 1) : 0);
}

/* The first quarter is left out, since a program that is warming up does anything. */
static enum vms_trend judge_shape(const struct floor *floor, double chance)
{
    double whole = rise_between(floor, 0, 1), noise = NOISE_MARGIN * floor->deepest_fall;
    if (whole <= fmax(noise, chance))
        return VMS_TREND_VARYING;
    if (has_stopped(floor))
        return VMS_TREND_LEVELLED;
    double second = rise_between(floor, 0.25, 0.5), third = rise_between(floor, 0.5, 0.75);
    double fourth = rise_between(floor, 0.75, 1);
    double least = fmin(second, fmin(third, fourth)), most = fmax(second, fmax(third, fourth));
    double typical = second + third + fourth - least - most;
    bool is_slowing = third < SLOWER * second && fourth < SLOWER * third && fourth < second / 2;
    if (!is_slowing && floor->rises + 1 >= VMS_TREND_LEAST_READINGS && least > LEAST_SHARE * typical &&
        3 * typical > fmax(noise, chance))
        return VMS_TREND_STEADY;
    if (third + fourth <= noise || third + fourth < whole / 50)
        return VMS_TREND_LEVELLED;
    return is_slowing && floor->rises + 1 >= VMS_TREND_LEAST_READINGS ? VMS_TREND_SLOWING : VMS_TREND_RISING;
}

/* Leaked blocks are never freed, so those gained since `first` must have aged for as long as they have been there.
 * Where an age is unknown the comparison is false. */
static bool is_too_young(const struct vms_reading *readings, size_t first, size_t count)
{
    double expected = 0, least = readings[count - 1].blocks;
    for (size_t i = count - 1; i-- > first;) {
        least = fmin(least, readings[i].blocks);
        expected += fmax(0, least - readings[first].blocks) * (readings[i + 1].time - readings[i].time);
    }
    return expected > 0 && AGE_ERROR * readings[count - 1].age - readings[first].age < LEAST_AGEING * expected;
}

static bool is_recycled(const struct floor *floor, const struct vms_reading *readings)
{
    size_t middle = 0;
    while (middle + 1 < floor->count && floor->time[middle + 1] <= 0.5)
        middle++;
    /* Early turnover is no excuse for what now rises in a straight line: one stack can feed a cache and a leak. */
    bool is_bending = rise_between(floor, 0.75, 1) < BENT * rise_between(floor, 0.5, 0.75);
    /* Half of a short series says too little. */
    bool is_whole_judged = is_bending || floor->count - middle < VMS_TREND_LEAST_READINGS;
    return is_too_young(readings, middle, floor->count) || (is_whole_judged && is_too_young(readings, 0, floor->count));
}

/* Rare blocks, or work that comes in bursts, make stairs, and a quarter has a stair more or less by chance. So the line
 * through their edges is judged. */
static bool climbs_evenly(const struct floor *floor, double chance)
{
    struct floor edges = {.count = 1, .rises = floor->rises, .height = {floor->height[0]}};
    for (size_t i = 1; i < floor->count; i++) {
        if (floor->height[i] == floor->height[i - 1])
            continue;
        if (floor->time[i] - edges.time[edges.count - 1] > LONGEST_STAIR)
            return false;
        edges.time[edges.count] = floor->time[i];
        edges.height[edges.count++] = floor->height[i];
    }
    double end = edges.time[edges.count - 1];
    bool has_stairs = floor->time[edges.count - 1] < end;
    if (floor->deepest_fall > 0 || !has_stairs || 1 - end > LONGEST_STAIR || has_stopped(floor))
        return false;
    for (size_t i = 0; i < edges.count; i++)
        edges.time[i] /= end;
    return judge_shape(&edges, chance) == VMS_TREND_STEADY;
}

static enum vms_trend judge_floor(struct floor floor, double chance)
{
    enum vms_trend trend = climbs_evenly(&floor, chance) ? VMS_TREND_STEADY : judge_shape(&floor, chance);
    if (trend == VMS_TREND_STEADY || floor.count > MOST_BY_HAND || floor.rises + 1 < floor.count)
        return trend;
    for (size_t i = 0; i < floor.count; i++)
        floor.time[i] = (double)i / (double)(floor.count - 1);
    return judge_shape(&floor, chance) == VMS_TREND_STEADY ? VMS_TREND_STEADY : trend;
}

static double late_share(const struct floor *floor)
{
    return rise_between(floor, 0.25, 1) / fmax(1, height_at(floor, 1));
}

enum vms_trend vms_trend_of(const struct vms_reading *readings, size_t count, double chance)
{
    struct floor bytes = find_floor(readings, count, false), blocks = find_floor(readings, count, true);
    enum vms_trend trend = judge_floor(bytes, chance);
    /* Entries of many sizes blur the point at which a cache is full, but not their number. */
    if (trend <= VMS_TREND_RISING && readings[count - 1].blocks < (float)UINT64_MAX &&
        late_share(&blocks) > late_share(&bytes) / 2) {
        enum vms_trend by_count = judge_floor(blocks, 0);
        trend = by_count == VMS_TREND_SLOWING || by_count == VMS_TREND_LEVELLED ? by_count : trend;
    }
    return trend <= VMS_TREND_RISING && is_recycled(&bytes, readings) ? VMS_TREND_RECYCLED : trend;
}

const char *vms_trend_name(enum vms_trend trend)
{
    static const char *const names[] = {"steady",  "rising",   "rising",  "recycled",
                                        "slowing", "levelled", "varying", "fell"};
    return names[trend];
}
