#include "viewer/analysis/why/why.h"

#include <math.h>

#include "viewer/analysis/growth/clock.h"
#include "viewer/analysis/growth/diff.h"

enum {
    LEAST_STEADY_RISE = 128 << 10, /* an allocator takes that much from the system at a time */
    /* Any other change is notable only if it is more than both of these. */
    LEAST_CHANGE = 1 << 20,
    LEAST_CHANGE_SHARE = 100,
    LEAST_FINDING_SHARE = 25, /* of the change */
};

/* Of the run, that the snapshots with heaps must cover to be used. */
static const double LEAST_COVERAGE = 0.6;

static void add_point(struct vms_model_consumer *consumer, size_t index, const struct vms_model *model)
{
    struct vms_why *why = (struct vms_why *)consumer;
    if (why->without_heaps.points && !vms_same_run(why->without_heaps.last, model->summary)) {
        why->earlier_runs++;
        vms_tracks_deinit(&why->with_heaps);
        vms_tracks_deinit(&why->without_heaps);
    }
    vms_tracks_add(&why->with_heaps, index, model);
    vms_tracks_add(&why->without_heaps, index, model);
}

struct vms_model_consumer *vms_why_init(struct vms_why *why, struct vms_wrappers *wrappers)
{
    *why = (struct vms_why){.consumer = {.add = add_point},
                            .with_heaps = {.wrappers = wrappers, .uses_heaps = true},
                            .without_heaps = {.wrappers = wrappers}};
    return &why->consumer;
}

/* A large heap is read in few snapshots, too few for a trend of its own. */
static void borrow_trend(struct vms_why *why, enum vms_trend of_total)
{
    if (why->tracks->points >= VMS_TREND_LEAST_READINGS || why->tracks == &why->without_heaps)
        return;
    VMS_EACH(finding, &why->findings) {
        if (finding->delta > 0 && finding->delta > why->delta / 2 && finding->cause != VMS_CAUSE_OUTSIDE)
            finding->trend = of_total;
    }
}

/* The rises of the findings whose trend is in that range. */
static int64_t rise_with(const struct vms_why *why, enum vms_trend from, enum vms_trend to)
{
    int64_t rise = 0;
    VMS_EACH(finding, &why->findings) {
        if (finding->cause != VMS_CAUSE_OUTSIDE && finding->delta > 0 && finding->trend >= from && finding->trend <= to)
            vms_add_change(&rise, finding->delta);
    }
    return rise;
}

static int64_t least_notable(int64_t footprint)
{
    return VMS_MAX(LEAST_CHANGE, footprint / LEAST_CHANGE_SHARE);
}

/* The findings know more than the total does: noise elsewhere can hide a steady one, and their blocks' ages can show
 * that what looks steady is a cache. */
static enum vms_outlook judge(const struct vms_why *why, enum vms_trend trend, uint64_t deepest_fall)
{
    int64_t notable = least_notable(vms_figure(why->bytes));
    int64_t settling = rise_with(why, VMS_TREND_RECYCLED, VMS_TREND_LEVELLED);
    if (why->delta >= LEAST_STEADY_RISE) {
        if (why->steady >= why->delta / 4 && why->steady > vms_figure(deepest_fall))
            return VMS_OUTLOOK_STEADY;
        if (trend == VMS_TREND_STEADY)
            return settling > why->delta / 4 * 3 ? VMS_OUTLOOK_SLOWING : VMS_OUTLOOK_STEADY;
    }
    if (why->delta < notable && why->delta > -notable)
        return vms_figure(deepest_fall) < notable ? VMS_OUTLOOK_FLAT : VMS_OUTLOOK_VARYING;
    if (why->delta < 0)
        return vms_figure(deepest_fall) > -2 * why->delta ? VMS_OUTLOOK_VARYING : VMS_OUTLOOK_SHRANK;
    /* One process that gives memory back must not make another's rise look as if it had ended. */
    bool goes_on =
        trend <= VMS_TREND_LEVELLED && rise_with(why, VMS_TREND_STEADY, VMS_TREND_RISING) > why->delta / 4 * 3;
    if (why->without_heaps.points < VMS_TREND_LEAST_READINGS || trend <= VMS_TREND_RISING || goes_on)
        return VMS_OUTLOOK_UNSURE;
    return trend <= VMS_TREND_SLOWING    ? VMS_OUTLOOK_SLOWING
           : trend == VMS_TREND_LEVELLED ? VMS_OUTLOOK_STOPPED
                                         : VMS_OUTLOOK_VARYING;
}

/* The snapshots with heaps must tell the whole run's story: cover most of its time, and end near where it ends. */
static bool heaps_cover_run(const struct vms_why *why)
{
    const struct vms_tracks *part = &why->with_heaps, *whole = &why->without_heaps;
    if (part->points < 2 || part->history.span < LEAST_COVERAGE * whole->history.span)
        return false;
    int64_t end = vms_figure(vms_explained_size(whole->last));
    int64_t change = end - vms_figure(vms_explained_size(whole->first));
    return llabs(end - vms_figure(vms_explained_size(part->last))) <= VMS_MAX(llabs(change) / 2, least_notable(end));
}

bool vms_why_finish(struct vms_why *why)
{
    const struct vms_history *whole_run = &why->without_heaps.history;
    if (why->without_heaps.points < 2)
        return false;
    const struct vms_tracks *tracks = why->tracks = heaps_cover_run(why) ? &why->with_heaps : &why->without_heaps;
    const struct vms_entry_history *total = &whole_run->entries.items[VMS_TOTAL_TRACK];
    why->bytes = vms_explained_size(tracks->last);
    why->delta = vms_figure(why->bytes) - vms_figure(vms_explained_size(tracks->first));
    why->highest = why->without_heaps.highest;
    why->span = tracks->history.span;
    why->unit = vms_time_unit(tracks->first->header);
    vms_find_causes(tracks, &why->findings);
    enum vms_trend trend = vms_history_trend(whole_run, VMS_TOTAL_TRACK);
    borrow_trend(why, trend);
    int64_t steady = rise_with(why, VMS_TREND_STEADY, VMS_TREND_STEADY);
    why->steady = steady >= LEAST_STEADY_RISE ? steady : 0;
    why->outlook = judge(why, trend, total->deepest_fall);
    return true;
}

void vms_why_deinit(struct vms_why *why)
{
    vms_vec_deinit(&why->findings);
    vms_tracks_deinit(&why->with_heaps);
    vms_tracks_deinit(&why->without_heaps);
}

const char *vms_outlook_name(enum vms_outlook outlook)
{
    static const char *const names[] = {"steady", "unsure", "slowing", "stopped", "varying", "flat", "shrank"};
    return names[outlook];
}

bool vms_finding_matters(const struct vms_why *why, const struct vms_finding *finding)
{
    if (finding->cause == VMS_CAUSE_UNEXPLAINED || (!finding->process && finding->cause != VMS_CAUSE_PROCESSES))
        return false;
    if (why->outlook > VMS_OUTLOOK_STOPPED)
        return finding->trend == VMS_TREND_STEADY && finding->delta >= LEAST_STEADY_RISE;
    /* What goes on is measured against the steady growth, which a cache that fills may dwarf. */
    int64_t whole = finding->trend <= VMS_TREND_RISING && why->steady ? VMS_MIN(why->steady, why->delta) : why->delta;
    return finding->delta > whole / LEAST_FINDING_SHARE || finding->cause == VMS_CAUSE_LOST;
}

bool vms_finding_needs_search(const struct vms_why *why, const struct vms_finding *finding)
{
    return finding->cause == VMS_CAUSE_HEAP && finding->clue != VMS_CLUE_NONE && finding->clue != VMS_CLUE_REGION &&
           finding->trend <= VMS_TREND_SLOWING && vms_finding_matters(why, finding);
}

static int largest_part_first(const void *left, const void *right)
{
    const struct vms_cause_part *a = left, *b = right;
    return a->bytes != b->bytes ? VMS_COMPARE(b->bytes, a->bytes) : VMS_COMPARE(a->cause, b->cause);
}

/* Which of a process's private pages it shares after a fork is not known, so all its parts are taken to be alike. */
static void add_parts(const struct vms_tracked_process *process, struct vms_cause_part *parts)
{
    int64_t unshared = 0;
    for (enum vms_cause cause = 0; cause < VMS_PROCESS_CAUSES; cause++)
        unshared += cause == VMS_CAUSE_SHARED ? 0 : process->last.of[cause];
    double kept = unshared > 0 ? fmax(0, fmin(1, 1 + (double)process->last.sharing / (double)unshared)) : 1;
    for (enum vms_cause cause = 0; cause < VMS_CAUSE_UNEXPLAINED; cause++)
        parts[cause].bytes +=
            (uint64_t)fmax(0, (double)process->last.of[cause] * (cause == VMS_CAUSE_SHARED ? 1 : kept));
    parts[VMS_CAUSE_HEAP].is_unwalked |= process->knowledge == VMS_HEAP_UNKNOWN && process->last.of[VMS_CAUSE_HEAP];
}

size_t vms_why_makeup(const struct vms_why *why, struct vms_cause_part parts[VMS_PROCESS_CAUSES])
{
    for (enum vms_cause cause = 0; cause < VMS_PROCESS_CAUSES; cause++)
        parts[cause] = (struct vms_cause_part){.cause = cause};
    VMS_EACH(process, &why->tracks->processes) {
        if (process->last_point + 1 == why->tracks->points)
            add_parts(process, parts);
    }
    uint64_t rest = why->bytes;
    for (enum vms_cause cause = 0; cause < VMS_CAUSE_UNEXPLAINED; cause++)
        rest -= VMS_MIN(rest, parts[cause].bytes);
    parts[VMS_CAUSE_UNEXPLAINED].bytes = rest;
    qsort(parts, VMS_PROCESS_CAUSES, sizeof *parts, largest_part_first);
    size_t count = 0;
    while (count < VMS_PROCESS_CAUSES && parts[count].bytes)
        count++;
    return count;
}
