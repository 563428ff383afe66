#include "viewer/analysis/growth/growth.h"

#include <math.h>
#include <string.h>

#include "common/base/text.h"
#include "viewer/analysis/growth/clock.h"
#include "viewer/analysis/growth/diff.h"

/* A footprint that grew by less than either needs no remark. */
enum { LEAST_REST = 1 << 20, REST_SHARE = 20 };

/* Which of these a run has is known only at its end, so all are followed. */
static const enum vms_group_by choices[VMS_MOST_TRACKS] = {VMS_BY_STACK, VMS_BY_CLASS, VMS_BY_REGION, VMS_BY_PROCESS,
                                                           VMS_BY_FOOTPRINT};

static void rank_track(const struct vms_growth_track *track, struct vms_growth_run *run)
{
    const struct vms_history *history = &track->history;
    vms_vec_push(&run->groupings, track->tally.by);
    run->used_points = VMS_MAX(run->used_points, history->points);
    run->noisy_rows = VMS_MAX(run->noisy_rows, vms_noise_rows(&history->byte_noise));
    for (size_t i = 0; i < history->entries.count; i++) {
        const struct vms_entry_history *entry = &history->entries.items[i];
        if (entry->first.bytes == entry->last.bytes)
            continue;
        struct vms_growth_row row = {.subject = track->subjects.items[i],
                                     .trend = vms_history_trend(history, i),
                                     .first = entry->first,
                                     .last = entry->last,
                                     .bytes = vms_difference(entry->first.bytes, entry->last.bytes),
                                     .rate = vms_history_rate(history, i),
                                     .variance = entry->first.variance + entry->last.variance,
                                     .arrival = run->rows.count};
        run->unproven_rows += row.trend == VMS_TREND_UNPROVEN;
        vms_vec_push(&run->rows, row);
    }
}

static int most_suspect_first(const void *left, const void *right)
{
    const struct vms_growth_row *a = left, *b = right;
    int order = VMS_COMPARE(a->trend, b->trend);
    if (!order && a->trend == VMS_TREND_STEADY)
        order = VMS_COMPARE(b->rate, a->rate);
    if (!order)
        order = VMS_COMPARE(b->bytes, a->bytes);
    return order ? order : VMS_COMPARE(a->arrival, b->arrival);
}

static void close_run(struct vms_growth *growth, struct vms_growth_run *run)
{
    run->last = vms_message_copy(&growth->arena, run->last);
    for (size_t i = 0; i < growth->track_count; i++) {
        struct vms_growth_track *track = &growth->tracks[i];
        /* Classes say nothing of memory outside the heap, so region types stand beside them. */
        bool is_wanted =
            !run->groupings.count || (track->tally.by == VMS_BY_REGION && run->groupings.items[0] == VMS_BY_CLASS);
        bool may_be_empty = i + 1 == growth->track_count || track->tally.by == VMS_BY_PROCESS;
        if (is_wanted && track->history.points > 1 && (track->knows_any || may_be_empty))
            rank_track(track, run);
        vms_history_deinit(&track->history);
        VMS_EACH(subject, &track->subjects) {
            subject->process = NULL;
        }
        track->knows_any = false;
    }
    vms_vec_sort(&run->rows, most_suspect_first);
}

/* Each run keeps its own copies, since addresses change with a restart. */
static void keep_subjects(struct vms_growth *growth, struct vms_growth_track *track)
{
    for (size_t i = 0; i < track->tally.entries.count; i++) {
        const struct vms_tally_entry *entry = &track->tally.entries.items[i];
        if (i == track->subjects.count)
            vms_vec_push(&track->subjects, (struct vms_subject){0});
        struct vms_subject *subject = &track->subjects.items[i];
        if (entry->present)
            subject->role = entry->subject.role; /* a fork takes on its role a moment after it starts */
        if (!entry->present || subject->process)
            continue;
        *subject = entry->subject;
        track->knows_any |= subject->known;
        subject->leaf =
            vms_keep_stack(&growth->stacks, subject->process, subject->by == VMS_BY_STACK ? subject->leaf : 0);
        subject->process = &growth->stacks.tree;
    }
}

static struct vms_growth_run *run_of(struct vms_growth *growth, size_t point, const Vms__Summary *summary)
{
    struct vms_growth_run *run = growth->runs.count ? &growth->runs.items[growth->runs.count - 1] : NULL;
    if (run && vms_same_run(run->last, summary))
        return run;
    if (run)
        close_run(growth, run);
    const Vms__Summary *first = vms_message_copy(&growth->arena, summary);
    vms_vec_push(&growth->runs,
                 (struct vms_growth_run){.first = first, .first_point = point, .unit = vms_time_unit(first->header)});
    return &growth->runs.items[growth->runs.count - 1];
}

static struct vms_block_visitor *begin_point(struct vms_model_consumer *consumer)
{
    struct vms_growth *growth = (struct vms_growth *)consumer;
    const struct vms_tally *first = &growth->tracks[0].tally;
    vms_grouping_deinit(&growth->blocks);
    return vms_grouping_init(&growth->blocks, first->by, first->wrappers);
}

static void add_point(struct vms_model_consumer *consumer, size_t point, const struct vms_model *model)
{
    struct vms_growth *growth = (struct vms_growth *)consumer;
    struct vms_grouping *blocks = growth->blocks.visitor.block ? &growth->blocks : NULL;
    if (blocks)
        vms_grouping_finish(blocks, model);
    const Vms__Summary *summary = model->summary;
    struct vms_growth_run *run = run_of(growth, point, summary);
    run->span = fmax(run->span, vms_time_since(run->first->header, summary->header, run->points, run->span));
    run->points++;
    run->last_point = point;
    vms_arena_reset(&growth->latest);
    run->last = vms_message_copy(&growth->latest, summary);
    for (size_t i = 0; i < growth->track_count; i++) {
        struct vms_growth_track *track = &growth->tracks[i];
        if (!vms_tally_suits(track->tally.by, model, blocks)) {
            if (!i)
                growth->unsuited_point = point;
            continue;
        }
        vms_tally_update(&track->tally, model, blocks);
        keep_subjects(growth, track);
        vms_history_add(&track->history, &track->tally, run->span);
    }
}

struct vms_model_consumer *vms_growth_init(struct vms_growth *growth, const enum vms_group_by *by,
                                           struct vms_wrappers *wrappers)
{
    *growth = (struct vms_growth){.consumer = {begin_point, add_point},
                                  .unsuited_point = SIZE_MAX,
                                  .track_count = !by                     ? VMS_MOST_TRACKS
                                                 : *by == VMS_BY_PROCESS ? 2
                                                                         : 1};
    const enum vms_group_by chosen[] = {by ? *by : VMS_BY_STACK, VMS_BY_FOOTPRINT};
    for (size_t i = 0; i < growth->track_count; i++)
        growth->tracks[i].tally =
            (struct vms_tally){.by = by ? chosen[i] : choices[i], .wrappers = wrappers, .without_file_cache = true};
    return &growth->consumer;
}

void vms_growth_finish(struct vms_growth *growth)
{
    if (growth->runs.count)
        close_run(growth, &growth->runs.items[growth->runs.count - 1]);
}

enum vms_growth_obstacle vms_growth_obstacle(const struct vms_growth *growth)
{
    size_t longest = 0;
    VMS_EACH(run, &growth->runs) {
        if (run->groupings.count)
            return VMS_GROWTH_RANKED;
        longest = VMS_MAX(longest, run->points);
    }
    if (longest > 1 && growth->unsuited_point != SIZE_MAX)
        return VMS_GROWTH_UNSUITED;
    return growth->runs.count > 1 ? VMS_GROWTH_RESTARTED : VMS_GROWTH_ONE_POINT;
}

size_t vms_run_count_rows(const struct vms_growth_run *run, enum vms_group_by by, enum vms_trend last_trend)
{
    size_t count = 0;
    VMS_EACH(row, &run->rows) {
        count += row->subject.by == by && row->trend <= last_trend;
    }
    return count;
}

bool vms_run_grew_elsewhere(const struct vms_growth_run *run)
{
    uint64_t from = run->first->footprint, to = run->last->footprint;
    if (!run->groupings.count || from == VMS_UNKNOWN || to == VMS_UNKNOWN)
        return false;
    double rise = (double)to - (double)from;
    VMS_EACH(by, &run->groupings) {
        double in_rows = 0;
        VMS_EACH(row, &run->rows) {
            in_rows += row->subject.by == *by ? (double)row->bytes : 0;
        }
        if (rise < 2 * in_rows)
            return false;
    }
    return rise >= fmax(LEAST_REST, (double)from / REST_SHARE);
}

bool vms_run_is_too_short(const struct vms_growth_run *run)
{
    return run->unproven_rows || run->used_points < vms_points_to_tell(run->noisy_rows);
}

void vms_growth_deinit(struct vms_growth *growth)
{
    VMS_EACH(run, &growth->runs) {
        vms_vec_deinit(&run->groupings);
        vms_vec_deinit(&run->rows);
    }
    vms_vec_deinit(&growth->runs);
    for (size_t i = 0; i < growth->track_count; i++) {
        vms_tally_deinit(&growth->tracks[i].tally);
        vms_history_deinit(&growth->tracks[i].history);
        vms_vec_deinit(&growth->tracks[i].subjects);
    }
    vms_grouping_deinit(&growth->blocks);
    vms_kept_stacks_deinit(&growth->stacks);
    vms_arena_deinit(&growth->arena);
    vms_arena_deinit(&growth->latest);
}
