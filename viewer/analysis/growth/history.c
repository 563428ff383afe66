#include "viewer/analysis/growth/history.h"

#include <math.h>
#include <string.h>

#include "common/base/units.h"

enum {
    MOST_STRETCHES = VMS_TREND_MOST_READINGS - 1, /* the last point is a reading too */
    CHURN_SHARE = 5,                              /* a program churns if one change in this many has a fall */
    STANDARD_ERRORS = 2,
    BRIEF_SHARE = 20, /* blocks that last for less of the run are seen to be recycled, however their number rises */
};

struct vms_stretch {
    double from, to;
    size_t count; /* entries added later held nothing */
    struct vms_reading *lows;
};

static struct vms_reading reading_of(const struct vms_usage *usage, double time)
{
    return (struct vms_reading){usage->bytes, (float)time, (float)usage->blocks,
                                (float)(usage->age_ns / (double)VMS_SECOND)};
}

static struct vms_reading low_of(const struct vms_stretch *stretch, size_t entry)
{
    return entry < stretch->count ? stretch->lows[entry] : (struct vms_reading){.time = (float)stretch->from};
}

static void join_shortest_pair(struct vms_history *history)
{
    struct vms_stretch *stretches = history->stretches.items, *earlier = stretches;
    struct vms_stretch *end = stretches + history->stretches.count;
    for (struct vms_stretch *at = stretches; at + 1 < end; at++)
        if (at[1].to - at->from < earlier[1].to - earlier->from)
            earlier = at;
    struct vms_stretch *later = earlier + 1;
    for (size_t i = 0; i < later->count; i++)
        if (low_of(earlier, i).bytes <= later->lows[i].bytes)
            later->lows[i] = low_of(earlier, i);
    later->from = earlier->from;
    free(earlier->lows);
    memmove(earlier, later, (size_t)(end - later) * sizeof *later);
    history->stretches.count--;
}

static void add_stretch(struct vms_history *history)
{
    size_t count = history->entries.count;
    struct vms_stretch stretch = {history->busy_time, history->busy_time, count,
                                  vms_alloc(count, sizeof *stretch.lows)};
    for (size_t i = 0; i < count; i++)
        stretch.lows[i] = reading_of(&history->entries.items[i].last, history->busy_time);
    vms_vec_push(&history->stretches, stretch);
    if (history->stretches.count > MOST_STRETCHES)
        join_shortest_pair(history);
}

/* Bytes are taken to move in a straight line between points, which weighs each point by the time that it covers. */
static void integrate(struct vms_entry_history *entry, const struct vms_usage *next, double from, double to)
{
    double a = (double)entry->last.bytes - (double)entry->first.bytes;
    double b = (double)next->bytes - (double)entry->first.bytes;
    entry->area += (to - from) * (a + b) / 2;
    entry->moment += (to - from) * (a * (2 * from + to) + b * (from + 2 * to)) / 6;
}

/* A program without work leaks nothing, and such a pause must not look like a cache that is full. It shows as a
 * standstill before the first change, or in a program whose memory otherwise churns. */
static bool is_idle(const struct vms_history *history)
{
    return !history->changes ||
           (!history->counts_standstills && history->falls > 1 && history->falls * CHURN_SHARE >= history->changes);
}

static void follow(struct vms_entry_history *entry, const struct vms_usage *next)
{
    vms_movement_add(&entry->bytes, entry->last.bytes, next->bytes);
    vms_movement_add(&entry->blocks, entry->last.blocks, next->blocks);
    double mean_age = next->blocks ? next->age_ns / (double)next->blocks / (double)VMS_SECOND : 0;
    entry->oldest = fmax(entry->oldest, isnan(mean_age) ? INFINITY : mean_age);
}

static void count_noise(struct vms_history *history)
{
    history->byte_noise = history->block_noise = (struct vms_noise){0};
    VMS_EACH(entry, &history->entries) {
        vms_noise_add(&history->byte_noise, &entry->bytes);
        if (entry->oldest * BRIEF_SHARE >= history->busy_time)
            vms_noise_add(&history->block_noise, &entry->blocks);
    }
}

void vms_history_add(struct vms_history *history, const struct vms_tally *tally, double time)
{
    bool is_first = !history->points++, changed = false, fell = false;
    double step = is_first ? 0 : fmax(0, time - history->last_time);
    while (history->entries.count < tally->entries.count)
        vms_vec_push(&history->entries, (struct vms_entry_history){0});
    for (size_t i = 0; i < tally->entries.count; i++) {
        struct vms_entry_history *entry = &history->entries.items[i];
        const struct vms_usage *usage = &tally->entries.items[i].usage;
        if (is_first)
            entry->first = entry->last = *usage;
        changed |= usage->bytes != entry->last.bytes;
        fell |= usage->bytes < entry->last.bytes;
        follow(entry, usage);
        integrate(entry, usage, history->span, history->span + step);
        entry->highest = VMS_MAX(entry->highest, usage->bytes);
        entry->deepest_fall = VMS_MAX(entry->deepest_fall, entry->highest - usage->bytes);
        entry->last = *usage;
    }
    history->last_time = time;
    history->span += step;
    history->changes += changed;
    history->falls += fell;
    if (is_first || changed || !is_idle(history)) {
        history->busy_time += step;
        add_stretch(history);
    }
    count_noise(history);
}

void vms_history_deinit(struct vms_history *history)
{
    VMS_EACH(stretch, &history->stretches) {
        free(stretch->lows);
    }
    vms_vec_deinit(&history->stretches);
    vms_vec_deinit(&history->entries);
    *history = (struct vms_history){0};
}

enum vms_trend vms_history_trend(const struct vms_history *history, size_t entry)
{
    const struct vms_entry_history *ends = &history->entries.items[entry];
    struct vms_reading readings[VMS_TREND_MOST_READINGS];
    size_t count = 0;
    VMS_EACH(stretch, &history->stretches) {
        readings[count++] = low_of(stretch, entry);
    }
    struct vms_reading last = reading_of(&ends->last, history->busy_time);
    if (count < 2 || readings[count - 1].time < last.time)
        readings[count++] = last;
    double chance = STANDARD_ERRORS * sqrt(ends->first.variance + ends->last.variance);
    enum vms_trend trend = vms_trend_of(readings, count, chance);
    if (trend == VMS_TREND_STEADY) {
        struct vms_candidate bytes = {readings, count, history->points, false, ends->bytes};
        struct vms_candidate blocks = {readings, count, history->points, true, ends->blocks};
        bool is_proven =
            vms_beats_chance(&bytes, &history->byte_noise) || vms_beats_chance(&blocks, &history->block_noise);
        return is_proven ? trend : VMS_TREND_UNPROVEN;
    }
    if (ends->last.bytes < ends->first.bytes)
        return VMS_TREND_FELL;
    /* The lows hide a quick sawtooth, whose last tooth then looks like a rise. */
    return (ends->last.bytes - ends->first.bytes) / 2 < ends->deepest_fall ? VMS_TREND_VARYING : trend;
}

double vms_history_rate(const struct vms_history *history, size_t entry)
{
    const struct vms_entry_history *sums = &history->entries.items[entry];
    double span = history->span;
    return span > 0 ? 12 * (sums->moment - sums->area * span / 2) / (span * span * span) : NAN;
}
