#include "viewer/model/peaks.h"

#include "viewer/model/figures.h"

static void consider(size_t index, uint64_t value, size_t *best_index, uint64_t *best)
{
    if (value != VMS_UNKNOWN && (*best_index == SIZE_MAX || value > *best)) {
        *best_index = index;
        *best = value;
    }
}

void vms_peaks_add(struct vms_series_peaks *peaks, size_t index, const Vms__Summary *summary)
{
    if (summary->header->recorded_peak && peaks->recorded == SIZE_MAX)
        peaks->recorded = index;
    consider(index, vms_summary_total(summary), &peaks->highest_total, &peaks->total);
    consider(index, summary->footprint, &peaks->highest_footprint, &peaks->footprint);
}

uint64_t vms_peaks_figure(const struct vms_series_peaks *peaks, const Vms__Summary *summary)
{
    return peaks->highest_total != SIZE_MAX ? vms_summary_total(summary) : summary->footprint;
}

size_t vms_peaks_highest(const struct vms_series_peaks *peaks)
{
    return peaks->highest_total != SIZE_MAX ? peaks->highest_total : peaks->highest_footprint;
}
