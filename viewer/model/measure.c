#include "viewer/model/measure.h"

#include <math.h>
#include <strings.h>

#include "viewer/model/figures.h"
#include "viewer/model/leaks.h"

enum {
    STANDARD_ERRORS = 3, /* wider than the 95% margin that is shown, which one run in 40 would pass by chance */
    ROUNDING_SHARE = 19, /* "1.0G" may be anything up to 1.05G */
    LEAST_ROUNDING = 512,
    PEAK_SHARE = 100, /* massif too takes a heap within 1% of the peak for it */
};

static const Vms__Missing plain_sum = {.what = (char *)"shares",
                                       .why = (char *)"a page that several processes share is counted for each of them",
                                       .hint = (char *)"take the snapshots again"};

struct vms_model vms_model_part(const struct vms_model *model, struct vms_scope scope)
{
    return (struct vms_model){.summary = model->summary,
                              .processes = {scope.count ? model->processes.items + scope.first : NULL, scope.count, 0}};
}

static uint64_t figure_of(const struct vms_model *alone, enum vms_metric metric)
{
    const struct vms_model_process *process = alone->processes.items[0];
    if (metric == VMS_METRIC_FOOTPRINT)
        return process->info->footprint;
    if (metric == VMS_METRIC_LOST) {
        struct vms_leak_figures leaks = vms_model_leaks(alone);
        return leaks.searched ? leaks.lost_bytes : VMS_UNKNOWN;
    }
    if (!process->heap)
        return VMS_UNKNOWN;
    return metric == VMS_METRIC_PEAK ? process->heap->peak_bytes : process->heap->bytes;
}

static double variance_of(const Vms__Heap *heap, enum vms_metric metric, uint64_t figure)
{
    if (!heap || (metric != VMS_METRIC_HEAP && metric != VMS_METRIC_PEAK))
        return 0;
    if (metric == VMS_METRIC_HEAP && heap->variance > 0)
        return heap->variance;
    /* The blocks behind the figure are not known, and small ones vary most. */
    return (double)heap->sample_interval * ((double)figure + (double)heap->sample_interval);
}

static const Vms__Missing *why_unknown(const struct vms_model *alone, enum vms_metric metric)
{
    if (metric == VMS_METRIC_FOOTPRINT) {
        const Vms__Missing *missing = vms_model_find_missing(alone, "footprint");
        return missing ? missing : vms_model_find_missing(alone, "regions");
    }
    const Vms__Missing *missing = vms_model_find_missing(alone, "heap");
    return missing || metric != VMS_METRIC_LOST ? missing : vms_model_find_missing(alone, "leaks");
}

static void keep_first(struct vms_doubt *kept, struct vms_doubt doubt)
{
    if (!kept->process)
        *kept = doubt;
}

static void add_process(struct vms_measure *sum, const struct vms_model *alone, enum vms_metric metric)
{
    const struct vms_model_process *process = alone->processes.items[0];
    uint64_t figure = figure_of(alone, metric);
    bool is_rounded = false;
    if (figure == VMS_UNKNOWN)
        keep_first(&sum->too_low, (struct vms_doubt){process, why_unknown(alone, metric), true});
    VMS_EACH(missing, &process->missing) {
        enum vms_gap_effect effect = vms_gap_effect(*missing, process->heap ? process->heap->source : NULL, metric);
        struct vms_doubt doubt = {process, *missing, effect == VMS_GAP_UNKNOWN};
        is_rounded |= effect == VMS_GAP_ROUNDED;
        if (effect == VMS_GAP_UNKNOWN)
            figure = VMS_UNKNOWN;
        if (effect >= VMS_GAP_TOO_HIGH)
            keep_first(effect == VMS_GAP_TOO_HIGH ? &sum->too_high : &sum->too_low, doubt);
    }
    if (figure == VMS_UNKNOWN)
        return;
    sum->bytes = vms_add(sum->bytes, figure);
    sum->variance += variance_of(process->heap, metric, figure);
    if (is_rounded)
        sum->rounding = vms_add(sum->rounding, VMS_MAX(figure / ROUNDING_SHARE, LEAST_ROUNDING));
}

/* The summary counts only a share of a page that a process outside the snapshot has too, so one process alone may have
 * more. Without shares, the kernel charges a page to each process that has it. */
static void count_pages_once(struct vms_measure *sum, const struct vms_model *model)
{
    const Vms__Summary *summary = model->summary;
    if (vms_summary_is_plain_sum(summary)) {
        const char *os = summary->header->os;
        if (os && (!strcasecmp(os, "linux") || !strcasecmp(os, "macos")))
            keep_first(&sum->too_high, (struct vms_doubt){model->processes.items[0], &plain_sum, false});
        return;
    }
    sum->bytes = vms_add_known(0, summary->footprint);
    VMS_EACH(process, &model->processes) {
        sum->bytes = VMS_MAX(sum->bytes, vms_add_known(0, (*process)->info->footprint));
    }
}

struct vms_measure vms_measure(const struct vms_model *scope, enum vms_metric metric)
{
    struct vms_measure sum = {0};
    for (size_t i = 0; i < scope->processes.count; i++) {
        struct vms_model alone = vms_model_part(scope, (struct vms_scope){i, 1});
        add_process(&sum, &alone, metric);
    }
    if (metric == VMS_METRIC_FOOTPRINT && scope->processes.count > 1)
        count_pages_once(&sum, scope);
    return sum;
}

uint64_t vms_measure_slack(double variance, uint64_t rounding)
{
    return vms_add(rounding, variance > 0 ? (uint64_t)ceil(fmin(STANDARD_ERRORS * sqrt(variance), 0x1p62)) : 0);
}

bool vms_is_at_peak(uint64_t heap, uint64_t peak)
{
    return heap != VMS_UNKNOWN && peak != VMS_UNKNOWN && heap >= peak - peak / PEAK_SHARE;
}
