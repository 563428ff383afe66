#include "viewer/analysis/why/findings.h"

#include <math.h>
#include <string.h>

#include "common/base/text.h"

enum {
    /* What an allocator may add to a block: a header, and rounding up to a size class. */
    BLOCK_HEADER = 16,
    ROUNDING_SHARE = 8,
    STANDARD_ERRORS = 3,
    SMALL_SHARE = 100, /* of all gains: a finding below that is joined with the others of its cause */
    PEER_SHARE = 4,    /* of the largest gain, that another process must have to count as growing too */
};

struct division {
    const struct vms_tracks *tracks;
    const struct vms_tracked_process *process;
    vms_findings *out;
};

static struct vms_usage last_of(const struct vms_tracks *tracks, size_t track)
{
    return tracks->history.entries.items[track].last;
}

static struct vms_finding finding_of(const struct division *division, size_t number)
{
    const struct vms_track *track = &division->tracks->all.items[number];
    struct vms_usage first = track->first, last = last_of(division->tracks, number);
    int64_t delta = vms_figure(last.bytes) - vms_figure(first.bytes);
    bool has_counts = first.blocks != VMS_UNKNOWN && last.blocks != VMS_UNKNOWN;
    int64_t more_virtual = vms_figure(track->virtual) - vms_figure(track->first_virtual);
    return (struct vms_finding){.cause = track->cause,
                                .delta = delta,
                                .bytes = last.bytes,
                                .variance = first.variance + last.variance,
                                .trend =
                                    delta ? vms_history_trend(&division->tracks->history, number) : VMS_TREND_VARYING,
                                .process = division->process,
                                .process_count = 1,
                                .clue = track->clue,
                                .name = track->name,
                                .class_name = track->clue == VMS_CLUE_CLASS ? track->name : NULL,
                                .size = track->clue == VMS_CLUE_SIZE ? track->size : VMS_UNKNOWN,
                                .leaf = track->leaf,
                                .more = has_counts ? vms_figure(last.blocks) - vms_figure(first.blocks) : 0,
                                .gained = (uint64_t)VMS_MAX(delta, 0),
                                .is_newly_touched = track->virtual && more_virtual < delta / 2};
}

/* Appends the tracks of that kind that have changed. */
static void list_changes(const struct division *division, enum vms_cause cause, enum vms_clue clue, vms_findings *out)
{
    VMS_EACH(number, &division->process->tracks) {
        const struct vms_track *track = &division->tracks->all.items[*number];
        if (track->cause == cause && track->clue == clue &&
            last_of(division->tracks, *number).bytes != track->first.bytes)
            vms_vec_push(out, finding_of(division, *number));
    }
}

struct sums {
    int64_t gains, losses, overhead, steady;
};

static struct sums sums_of(const vms_findings *findings)
{
    struct sums sums = {0};
    VMS_EACH(finding, findings) {
        if (finding->cause == VMS_CAUSE_OUTSIDE)
            continue;
        vms_add_change(finding->delta > 0 ? &sums.gains : &sums.losses, finding->delta);
        if (finding->delta <= 0)
            continue;
        vms_add_change(&sums.overhead, VMS_MAX(finding->more, 0) * BLOCK_HEADER + finding->delta / ROUNDING_SHARE);
        vms_add_change(&sums.steady, finding->trend == VMS_TREND_STEADY ? finding->delta : 0);
    }
    return sums;
}

/* The call site that has most of the cause's bytes, and enough to have taken that rise; else NULL. */
static const struct vms_track *main_call_site(const struct division *division, enum vms_cause cause, int64_t rise)
{
    const struct vms_track *largest = NULL;
    int64_t most = 0, all = 0;
    VMS_EACH(number, &division->process->tracks) {
        const struct vms_track *track = &division->tracks->all.items[*number];
        bool is_site = track->cause == cause && track->clue == VMS_CLUE_CALL_SITE;
        int64_t bytes = is_site ? vms_figure(last_of(division->tracks, *number).bytes) : 0;
        vms_add_change(&all, bytes);
        largest = bytes > most ? track : largest;
        most = VMS_MAX(most, bytes);
    }
    return all - most < rise / 2 && most >= rise ? largest : NULL;
}

static void add_finding(const struct division *division, struct vms_finding finding)
{
    if (finding.is_newly_touched && !finding.leaf) {
        const struct vms_track *site = main_call_site(division, finding.cause, finding.delta);
        finding.leaf = site ? site->leaf : 0;
    }
    if (finding.cause == VMS_CAUSE_MAPPING && division->process->runtime)
        finding.cause = VMS_CAUSE_RUNTIME;
    if (finding.delta)
        vms_vec_push(division->out, finding);
}

/* A clue counts bytes that were asked for, and the cause those in memory. So the clues that rose share `delta`, but get
 * no more than they rose plus `overhead`, and one finding without a clue has the rest. */
static void share_out(const struct division *division, enum vms_cause cause, int64_t delta, const vms_findings *clues,
                      int64_t overhead)
{
    struct sums sums = sums_of(clues);
    int64_t shared = VMS_MAX(0, VMS_MIN(delta - sums.losses, sums.gains + overhead));
    struct vms_finding rest = finding_of(division, division->process->whole[cause]);
    rest.delta = delta;
    VMS_EACH(clue, clues) {
        if (clue->delta <= 0)
            continue;
        struct vms_finding finding = *clue;
        finding.delta = llround((double)clue->delta * (double)shared / (double)sums.gains);
        vms_add_change(&rest.delta, -finding.delta);
        rest.bytes -= VMS_MIN(rest.bytes, finding.bytes);
        add_finding(division, finding);
    }
    rest.is_newly_touched = cause == VMS_CAUSE_HEAP && rest.delta > 0 && main_call_site(division, cause, rest.delta);
    add_finding(division, rest);
}

/* Totals by size include the blocks that have a class, so those are taken out again. */
static void list_classes_and_sizes(const struct division *division, vms_findings *clues)
{
    VMS_SCOPED(vms_map_deinit) struct vms_map with_class = {0};
    list_changes(division, VMS_CAUSE_HEAP, VMS_CLUE_CLASS, clues);
    VMS_EACH(clue, clues) {
        if (clue->delta > 0 && clue->more > 0)
            *vms_map_at(&with_class, (uint64_t)(clue->delta / clue->more)) += (uint64_t)clue->more;
    }
    list_changes(division, VMS_CAUSE_HEAP, VMS_CLUE_SIZE, clues);
    VMS_EACH(clue, clues) {
        if (clue->clue != VMS_CLUE_SIZE || clue->more <= 0)
            continue;
        int64_t repeated = VMS_MIN(clue->more, (int64_t)vms_map_get(&with_class, clue->size));
        clue->delta -= clue->delta / clue->more * repeated;
        clue->more -= repeated;
    }
}

static int64_t change_of(const struct division *division, enum vms_cause cause)
{
    return division->process->last.of[cause] - division->process->first.of[cause];
}

static bool may_be_sampling_error(int64_t delta, double variance)
{
    return fabs((double)delta) < STANDARD_ERRORS * sqrt(variance);
}

/* Falls that sampling may have made up would inflate the rises. Returns the variance of all the changes. */
static double drop_sampling_errors(vms_findings *clues)
{
    double variance = 0;
    VMS_EACH(clue, clues) {
        variance += clue->variance;
        if (clue->delta < 0 && may_be_sampling_error(clue->delta, clue->variance))
            clue->delta = 0;
    }
    return variance;
}

/* The headers and the rounding of new blocks are theirs, and no fragmentation. */
static void divide_heap(const struct division *division)
{
    VMS_AUTO_VEC vms_findings clues = {0};
    list_changes(division, VMS_CAUSE_HEAP, VMS_CLUE_CALL_SITE, &clues);
    if (!clues.count)
        list_classes_and_sizes(division, &clues);
    bool has_blocks = clues.count;
    if (division->process->knowledge == VMS_HEAP_UNKNOWN)
        list_changes(division, VMS_CAUSE_HEAP, VMS_CLUE_REGION, &clues);
    int64_t slack = change_of(division, VMS_CAUSE_FRAGMENTATION), heap = change_of(division, VMS_CAUSE_HEAP);
    /* The slack is what the heap leaves of its regions, so it has the whole error of a sampled heap. */
    if (may_be_sampling_error(slack, drop_sampling_errors(&clues))) {
        share_out(division, VMS_CAUSE_HEAP, heap + slack, &clues, sums_of(&clues).overhead);
        return;
    }
    int64_t overhead = VMS_MAX(0, VMS_MIN(slack, has_blocks ? sums_of(&clues).overhead : heap / ROUNDING_SHARE));
    share_out(division, VMS_CAUSE_HEAP, heap + overhead, &clues, overhead);
    share_out(division, VMS_CAUSE_FRAGMENTATION, slack - overhead, &(vms_findings){0}, 0);
}

static void divide_by_regions(const struct division *division, enum vms_cause cause)
{
    VMS_AUTO_VEC vms_findings clues = {0};
    int64_t delta = change_of(division, cause);
    list_changes(division, cause, VMS_CLUE_CALL_SITE, &clues);
    if (delta <= 0 || sums_of(&clues).gains < delta / 2) {
        clues.count = 0;
        list_changes(division, cause, VMS_CLUE_REGION, &clues);
    }
    /* Anonymous regions hold large heap blocks too, so their fall says nothing of raw mappings. */
    VMS_EACH(clue, &clues)
        clue->delta =
            cause == VMS_CAUSE_MAPPING && clue->clue == VMS_CLUE_REGION ? VMS_MAX(clue->delta, 0) : clue->delta;
    share_out(division, cause, delta, &clues, 0);
}

static void divide_process(const struct division *division)
{
    divide_heap(division);
    for (enum vms_cause cause = VMS_CAUSE_MAPPING; cause < VMS_PROCESS_CAUSES; cause++)
        divide_by_regions(division, cause);
    list_changes(division, VMS_CAUSE_OUTSIDE, VMS_CLUE_REGION, division->out);
}

/* All of a helper that has gone, or has only just come, counts among the processes. */
static bool is_followed(const struct vms_tracks *tracks, const struct vms_tracked_process *process)
{
    return process->last_point + 1 == tracks->points && process->first_point < tracks->points / 2;
}

static void add_copy_on_write(const struct vms_tracks *tracks, vms_findings *out)
{
    struct vms_finding finding = finding_of(&(struct division){.tracks = tracks}, VMS_COPY_ON_WRITE_TRACK);
    finding.delta = 0;
    VMS_EACH(process, &tracks->processes) {
        if (!is_followed(tracks, process) || !process->copied)
            continue;
        vms_add_change(&finding.delta, process->copied);
        finding.process_count += finding.process != NULL;
        finding.process = !finding.process || process->copied > finding.process->copied ? process : finding.process;
    }
    /* macOS divides only the whole footprint, and what it takes off is shared memory. */
    finding.cause = vms_text_equal(tracks->last->header->os, "macOS") ? VMS_CAUSE_SHARED : finding.cause;
    if (finding.delta)
        vms_vec_push(out, finding);
}

static void add_remainder(const struct vms_tracks *tracks, vms_findings *out)
{
    struct vms_finding finding = finding_of(&(struct division){.tracks = tracks}, VMS_PROCESSES_TRACK);
    finding.cause = tracks->processes_changed ? VMS_CAUSE_PROCESSES : VMS_CAUSE_UNEXPLAINED;
    finding.more = vms_figure(tracks->last->process_count) - vms_figure(tracks->first->process_count);
    finding.delta = vms_figure(vms_explained_size(tracks->last)) - vms_figure(vms_explained_size(tracks->first));
    VMS_EACH(other, out)
        vms_add_change(&finding.delta, other->cause == VMS_CAUSE_OUTSIDE ? 0 : -other->delta);
    if (finding.delta)
        vms_vec_push(out, finding);
}

static int largest_first(const void *left, const void *right)
{
    const struct vms_finding *a = left, *b = right;
    int order = VMS_COMPARE(b->delta, a->delta);
    order = order ? order : VMS_COMPARE(a->cause, b->cause);
    return order ? order : strcmp(a->name, b->name);
}

static void join(struct vms_finding *finding, const struct vms_finding *other)
{
    finding->process_count += other->process != finding->process &&
                              other->delta > finding->delta / (int64_t)finding->process_count / PEER_SHARE;
    vms_add_change(&finding->delta, other->delta);
    finding->bytes += other->bytes;
    finding->variance += other->variance;
    vms_add_change(&finding->more, other->more);
}

static void forget_clue(struct vms_finding *finding)
{
    *finding = (struct vms_finding){finding->cause,    finding->delta, finding->bytes,      finding->variance,
                                    VMS_TREND_VARYING, .name = "",     .size = VMS_UNKNOWN, .process_count = 1};
}

/* Workers that run the same code have one finding. Names are interned, so they compare by address. */
static void join_alike(vms_findings *findings)
{
    VMS_SCOPED(vms_interner_deinit) struct vms_interner keys = {0};
    size_t count = 0;
    vms_vec_sort(findings, largest_first);
    VMS_EACH(finding, findings) {
        const struct vms_tracked_process *process = finding->process;
        const uint64_t key[] = {finding->cause, finding->clue, finding->clue ? (uintptr_t)finding->name : 0,
                                process ? (uintptr_t)process->name : 0, process ? (uintptr_t)process->role : 0};
        size_t place = vms_intern(&keys, key, sizeof key, NULL) - 1;
        if (place == count)
            findings->items[count++] = *finding;
        else
            join(&findings->items[place], finding);
    }
    findings->count = count;
    vms_vec_sort(findings, largest_first);
}

void vms_find_causes(const struct vms_tracks *tracks, vms_findings *out)
{
    VMS_EACH(process, &tracks->processes) {
        if (is_followed(tracks, process))
            divide_process(&(struct division){tracks, process, out});
    }
    add_copy_on_write(tracks, out);
    add_remainder(tracks, out);
    join_alike(out);
    struct sums sums = sums_of(out);
    VMS_EACH(finding, out) {
        /* A leak is often small beside a cache that fills. */
        int64_t least = (finding->trend == VMS_TREND_STEADY ? sums.steady : sums.gains) / SMALL_SHARE;
        if (finding->delta <= least || finding->cause == VMS_CAUSE_UNEXPLAINED)
            forget_clue(finding);
    }
    join_alike(out);
}
