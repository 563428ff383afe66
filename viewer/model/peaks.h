/* The highest points of a series. */
#pragma once

#include "common/base/units.h"
#include "snapshot.pb-c.h"

/* The first of equals in each case, or SIZE_MAX if no point has that figure. */
struct vms_series_peaks {
    size_t recorded, highest_total, highest_footprint;
    uint64_t total, footprint; /* the highest that vms_peaks_add has seen */
};
#define VMS_PEAKS_INIT \
    ((struct vms_series_peaks){.recorded = SIZE_MAX, .highest_total = SIZE_MAX, .highest_footprint = SIZE_MAX})

void vms_peaks_add(struct vms_series_peaks *peaks, size_t index, const Vms__Summary *summary);
/* A series is measured by its total where any point has one, and otherwise by its footprint. These give a point's
 * figure, and the point where that is highest or else SIZE_MAX. */
uint64_t vms_peaks_figure(const struct vms_series_peaks *peaks, const Vms__Summary *summary);
size_t vms_peaks_highest(const struct vms_series_peaks *peaks);
