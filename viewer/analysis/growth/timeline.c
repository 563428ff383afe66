#include "viewer/analysis/growth/timeline.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static void choose_clock(struct vms_timeline *timeline)
{
    const struct vms_timeline_point *first = timeline->points.items, *last = first + timeline->points.count - 1;
    const struct vms_timeline_point *before = last == first ? last : last - 1;
    timeline->unusable[VMS_CLOCK_ELAPSED] |= !isfinite(last->elapsed) || last->elapsed < before->elapsed;
    timeline->unusable[VMS_CLOCK_WALL] |= last->time_ns == VMS_UNKNOWN || last->time_ns < before->time_ns;
    if (!timeline->unusable[VMS_CLOCK_ELAPSED] && last->elapsed > first->elapsed)
        timeline->clock = VMS_CLOCK_ELAPSED;
    else if (!timeline->unusable[VMS_CLOCK_WALL] && last->time_ns > first->time_ns)
        timeline->clock = VMS_CLOCK_WALL;
    else
        timeline->clock = VMS_CLOCK_INDEX;
}

void vms_timeline_add(struct vms_timeline *timeline, const Vms__Summary *summary)
{
    const Vms__Header *header = summary->header;
    const Vms__Heap *heap = summary->heap;
    size_t index = timeline->points.count;
    struct vms_timeline_point point = {
        .value = {heap->bytes, heap->extra_bytes, heap->stack_bytes, vms_summary_total(summary), summary->footprint},
        .time_ns = header->time_ns,
        .elapsed = header->has_elapsed ? header->elapsed : NAN,
        .estimated = heap->sample_interval != 0,
    };
    vms_vec_push(&timeline->points, point);
    if (!index) {
        timeline->peaks = VMS_PEAKS_INIT;
        snprintf(timeline->elapsed_unit, sizeof timeline->elapsed_unit, "%s",
                 header->elapsed_unit ? header->elapsed_unit : "");
    }
    vms_peaks_add(&timeline->peaks, index, summary);
    for (int curve = 0; curve < VMS_CURVES; curve++) {
        size_t *best = &timeline->highest[curve];
        if (!index)
            *best = SIZE_MAX;
        if (point.value[curve] != VMS_UNKNOWN &&
            (*best == SIZE_MAX || point.value[curve] > timeline->points.items[*best].value[curve]))
            *best = index;
    }
    choose_clock(timeline);
}

void vms_timeline_deinit(struct vms_timeline *timeline)
{
    vms_vec_deinit(&timeline->points);
    *timeline = (struct vms_timeline){0};
}

const char *vms_curve_name(enum vms_curve curve)
{
    static const char *const names[] = {"heap", "extra", "stacks", "total", "footprint"};
    return names[curve];
}

double vms_timeline_position(const struct vms_timeline *timeline, size_t index)
{
    const struct vms_timeline_point *points = timeline->points.items;
    if (timeline->clock == VMS_CLOCK_ELAPSED)
        return points[index].elapsed;
    if (timeline->clock == VMS_CLOCK_WALL)
        return (double)(points[index].time_ns - points[0].time_ns) / (double)VMS_SECOND;
    return (double)index;
}

/* The first point at or after the position; the last if none is. */
static size_t first_from(const struct vms_timeline *timeline, double position)
{
    size_t low = 0, high = timeline->points.count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (vms_timeline_position(timeline, middle) < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t vms_timeline_nearest(const struct vms_timeline *timeline, double position)
{
    size_t after = first_from(timeline, position);
    if (after &&
        position - vms_timeline_position(timeline, after - 1) < vms_timeline_position(timeline, after) - position)
        return after - 1;
    return after;
}

static uint64_t to_whole(double value)
{
    return value <= 0 ? 0 : value < 0x1p64 ? (uint64_t)value : VMS_UNKNOWN - 1;
}

struct vms_label vms_timeline_position_label(const struct vms_timeline *timeline, double position)
{
    struct vms_label label;
    const char *unit = timeline->clock == VMS_CLOCK_WALL ? "s" : timeline->elapsed_unit;
    if (timeline->clock == VMS_CLOCK_INDEX) {
        snprintf(label.text, sizeof label.text, "#%.0f", position);
    } else if (position == 0) {
        snprintf(label.text, sizeof label.text, "0");
    } else if (!strcmp(unit, "s") || !strcmp(unit, "ms")) {
        label = vms_duration_label(to_whole(position * (double)(unit[1] ? VMS_MILLISECOND : VMS_SECOND)));
    } else if (!strcmp(unit, "B")) {
        label = vms_size_label(to_whole(position));
    } else {
        static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
        size_t step = 0;
        for (; position >= 999.5 && step + 1 < VMS_COUNT(prefixes); step++)
            position /= 1000;
        snprintf(label.text, sizeof label.text, "%.3g%s %s", position, prefixes[step],
                 strcmp(unit, "i") ? unit : "instr");
    }
    return label;
}

size_t vms_timeline_column(double position, double from, double to, size_t count)
{
    double share = to > from ? (position - from) / (to - from) : 0.5;
    return share > 0 ? VMS_MIN(count - 1, (size_t)(VMS_MIN(share, 1) * (double)count)) : 0;
}

static void cover(struct vms_curve_span *span, uint64_t value)
{
    span->high = span->high == VMS_UNKNOWN ? value : VMS_MAX(span->high, value);
    span->low = VMS_MIN(span->low, value);
}

void vms_timeline_trace(const struct vms_timeline *timeline, enum vms_curve curve, double from, double to,
                        struct vms_curve_span *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        columns[i] = (struct vms_curve_span){VMS_UNKNOWN, VMS_UNKNOWN};
    if (!count || !timeline->points.count)
        return;
    const struct vms_timeline_point *points = timeline->points.items;
    for (size_t i = first_from(timeline, from); i < timeline->points.count; i++) {
        double position = vms_timeline_position(timeline, i);
        if (position > to)
            break;
        if (position >= from && points[i].value[curve] != VMS_UNKNOWN)
            cover(&columns[vms_timeline_column(position, from, to, count)], points[i].value[curve]);
    }
    /* Where a line crosses the edge of a column, it counts for the columns on both sides. */
    for (size_t edge = 0; to > from && edge <= count; edge++) {
        double position = from + (to - from) * (double)edge / (double)count;
        size_t after = first_from(timeline, position);
        if (!after || points[after - 1].value[curve] == VMS_UNKNOWN || points[after].value[curve] == VMS_UNKNOWN)
            continue;
        double start = vms_timeline_position(timeline, after - 1), end = vms_timeline_position(timeline, after);
        if (position > end)
            continue;
        double before = (double)points[after - 1].value[curve], rise = (double)points[after].value[curve] - before;
        uint64_t value = to_whole(before + rise * (position - start) / (end - start));
        if (edge)
            cover(&columns[edge - 1], value);
        if (edge < count)
            cover(&columns[edge], value);
    }
}

uint64_t vms_size_step(uint64_t highest, unsigned most)
{
    static const uint64_t steps[] = {1, 2, 5, 10, 20, 50, 100, 200, 500};
    uint64_t least = highest / most + (highest % most != 0);
    for (uint64_t unit = 1; unit < UINT64_C(1) << 60; unit <<= 10)
        for (size_t i = 0; i < VMS_COUNT(steps); i++)
            if (steps[i] * unit >= least)
                return steps[i] * unit;
    return least;
}
