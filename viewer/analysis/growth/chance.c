#include "viewer/analysis/growth/chance.h"

#include <math.h>

#include "common/base/memory.h"
#include "common/base/units.h"

enum {
    LEAST_LOWS = 8,    /* that are worth a test of their own */
    LEAST_EMPTIED = 8, /* rows, to learn from them how long a buffer may go without a fall */
    WALK_SHARE = 3, /* the square of a random walk's range is seldom under this part of the sum of its squared moves */
    STANDARD_ERRORS = 3,
};

static const double MOST_RISK = 0.01;
/* These are set by simulation. The shape of a steady floor is asked for as well, and a row gets several tests. */
static const double DRIFT_RISK = 0.001, DIRECTION_RISK = 0.003;
static const double STAIRS_RISK = 0.017; /* few random stairs are evenly spaced */
static const double TAIL_POWER = 1.4;    /* of the number of rows: bounded steps make the far tail of t heavier */
static const double LOWS_WEIGHT = 2;     /* the lows of a walk are smoother than the walk */

struct walk {
    size_t count;
    double time[VMS_TREND_MOST_READINGS], value[VMS_TREND_MOST_READINGS];
    double grain; /* the unit that it moves in */
};

void vms_movement_add(struct vms_movement *movement, uint64_t before, uint64_t after)
{
    if (before == VMS_UNKNOWN || after == VMS_UNKNOWN || before == after)
        return;
    if (!movement->moves++)
        movement->least = movement->most = (float)before;
    float move = (float)((double)after - (double)before);
    movement->falls += after < before;
    movement->least = fminf(movement->least, (float)after);
    movement->most = fmaxf(movement->most, (float)after);
    movement->largest_fall = fmaxf(movement->largest_fall, -move);
    movement->squares += move * move;
}

static size_t pace_of(const struct vms_movement *movement)
{
    return movement->moves ? (size_t)(32 - __builtin_clz(movement->moves)) : 0;
}

void vms_noise_add(struct vms_noise *noise, const struct vms_movement *movement)
{
    if (!movement->falls)
        return;
    struct vms_rivals *rivals = &noise->by_pace[pace_of(movement)];
    float range = movement->most - movement->least;
    rivals->rows++;
    rivals->walks += WALK_SHARE * range * range > movement->squares;
    if (2 * movement->largest_fall > range) {
        rivals->emptied++;
        rivals->moves += movement->moves;
        rivals->falls += movement->falls;
    }
}

size_t vms_noise_rows(const struct vms_noise *noise)
{
    size_t rows = 0;
    for (size_t pace = 2; pace < VMS_PACES; pace++)
        rows += noise->by_pace[pace].rows;
    return rows;
}

/* Only rows that move about as often could have made the same rise. */
static struct vms_rivals rivals_of(const struct vms_noise *noise, const struct vms_movement *movement)
{
    struct vms_rivals sum = {0};
    for (size_t own = pace_of(movement), pace = VMS_MAX(own, 1) - 1; pace <= own + 1 && pace < VMS_PACES; pace++) {
        const struct vms_rivals *part = &noise->by_pace[pace];
        sum = (struct vms_rivals){sum.rows + part->rows, sum.walks + part->walks, sum.emptied + part->emptied,
                                  sum.moves + part->moves, sum.falls + part->falls};
    }
    return sum;
}

/* The upper tail of Student's t, by the finite series for whole degrees of freedom. */
static double t_tail(double t, size_t freedom)
{
    double angle = atan(t / sqrt((double)freedom)), cosine = cos(angle);
    bool is_odd = freedom % 2;
    double term = is_odd ? cosine : 1, sum = 0;
    for (size_t power = is_odd; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return (1 - (is_odd ? (angle + sin(angle) * sum) * 2 / M_PI : sin(angle) * sum)) / 2;
}

/* A t-test of the steps from `first` on. Equal steps of one grain show no more than their direction does. */
static double chance_of_drift(const struct walk *walk, size_t first, bool by_time)
{
    size_t last = walk->count - 1, steps = last - first;
    double span = by_time ? walk->time[last] - walk->time[first] : (double)steps;
    double rise = walk->value[last] - walk->value[first], squares = 0;
    for (size_t i = first; i < last; i++) {
        double share = (by_time ? walk->time[i + 1] - walk->time[i] : 1) / span;
        if (!(share > 0))
            return 1;
        squares += pow(walk->value[i + 1] - walk->value[i] - rise * share, 2) / share;
    }
    double variance = squares / (double)(steps - 1) + (double)steps * walk->grain * walk->grain / 2;
    return rise > 0 ? t_tail(rise / sqrt(variance), steps - 1) : 1;
}

/* A sign test, which suits rare blocks, and a leak under a sawtooth. */
static double chance_of_directions(const struct vms_movement *movement)
{
    double log_term = movement->moves * -M_LN2, sum = 0;
    for (uint32_t falls = 0; falls <= movement->falls; falls++) {
        sum += exp(log_term);
        log_term += log((movement->moves - falls) / (falls + 1.0));
    }
    return sum;
}

/* Buffers that fill evenly and are emptied now and then look just like a leak for as long as they are not. */
static bool may_be_unemptied(const struct vms_movement *movement, struct vms_rivals rivals)
{
    double moves = (double)rivals.moves, falls = (double)rivals.falls;
    return rivals.emptied >= LEAST_EMPTIED && moves - 2 * falls > STANDARD_ERRORS * sqrt(moves) &&
           (double)rivals.emptied * pow(1 - falls / moves, movement->moves - movement->falls) > DIRECTION_RISK;
}

/* Keeps the lower of each two readings, which takes out buffers that come and go. */
static void halve(struct walk *walk)
{
    size_t kept = 0;
    for (size_t end = 2 - walk->count % 2; end <= walk->count; end += 2) {
        size_t low = end > 1 && walk->value[end - 2] <= walk->value[end - 1] ? end - 2 : end - 1;
        walk->time[kept] = walk->time[low];
        walk->value[kept++] = walk->value[low];
    }
    walk->count = kept;
}

static double common_divisor(double a, double b)
{
    while (b > 0) {
        double rest = fmod(a, b);
        a = b;
        b = rest;
    }
    return a;
}

/* By time and by point, with and without the program's warm-up, and in ever longer stretches. */
static double least_chance_of_drift(struct walk walk)
{
    double least = chance_of_drift(&walk, 0, false);
    do {
        least = fmin(least, chance_of_drift(&walk, 0, true));
        if (walk.count >= LEAST_LOWS)
            least = fmin(least, chance_of_drift(&walk, walk.count * 2 / 5, true));
        halve(&walk);
    } while (walk.count >= LEAST_LOWS);
    return least;
}

static struct walk walk_of(const struct vms_candidate *candidate)
{
    struct walk walk = {.count = candidate->count, .grain = candidate->of_blocks};
    for (size_t i = 0; i < walk.count; i++) {
        const struct vms_reading *reading = &candidate->readings[i];
        walk.time[i] = reading->time;
        walk.value[i] = candidate->of_blocks ? reading->blocks : (double)reading->bytes;
        walk.grain = common_divisor(walk.grain, fabs(walk.value[i] - walk.value[0]));
    }
    return walk;
}

/* The tests take the noise for random walks, which make longer and smoother rises than noise around a level does. */
bool vms_beats_chance(const struct vms_candidate *candidate, const struct vms_noise *noise)
{
    const struct vms_movement *movement = &candidate->movement;
    struct vms_rivals rivals = rivals_of(noise, movement);
    bool has_stairs = !movement->falls && movement->moves <= candidate->points * 2 / 3;
    if (movement->moves + !has_stairs < VMS_TREND_LEAST_READINGS ||
        candidate->points < vms_points_to_tell(rivals.rows) || may_be_unemptied(movement, rivals))
        return false;
    struct walk walk = walk_of(candidate);
    /* One more of the same each time, in a program where nothing like it is ever given back. */
    if (!rivals.walks && !movement->falls && walk.value[walk.count - 1] - walk.value[0] == movement->moves * walk.grain)
        return true;
    double rows = (double)rivals.walks + 1;
    double weight = pow(rows, TAIL_POWER) * (candidate->points > candidate->count ? LOWS_WEIGHT : 1);
    return rows * chance_of_directions(movement) <= (has_stairs ? STAIRS_RISK : DIRECTION_RISK) ||
           weight * least_chance_of_drift(walk) <= DRIFT_RISK;
}

size_t vms_points_to_tell(size_t noisy_rows)
{
    size_t points = 1;
    for (double orders = 1; points < VMS_TREND_LEAST_READINGS || (double)noisy_rows > MOST_RISK * orders;)
        orders *= (double)++points;
    return points;
}
