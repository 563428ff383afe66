/* The regions of one process over a series, as bands, and a scale on which all of them can be seen. Zeroed is empty. */
#pragma once

#include "viewer/model/figures.h"

/* A region for as long as its start, end and type stay the same. */
struct vms_band {
    struct vms_model_region region; /* as last seen; the history owns its texts */
    size_t first, last;             /* points */
};

struct vms_region_history {
    VMS_VEC(struct vms_band) bands; /* in order of birth */
    size_t points;                  /* one more than the last that was added */
    size_t unplaced;                /* regions of that point that have no address, and so no band */

    VMS_VEC(size_t) alive; /* by address */
    struct vms_interner texts;
};

/* Points come in rising order. Some may be left out: a band then spans them if it is there on both sides, and else
 * lasts until just before the next that is added. `process` is NULL for a point that lacks the process. */
void vms_region_history_add(struct vms_region_history *history, size_t point, const struct vms_model_process *process);
void vms_region_history_deinit(struct vms_region_history *history);

/* 0xRRGGBB. */
uint32_t vms_category_colour(Vms__Category category);

struct vms_scale_edge {
    uint64_t address;
    double position;
};

struct vms_band_place {
    double top, bottom;
};

/* Maps addresses to 0..1, keeping their order. The room between two edges of bands grows with the logarithm of its
 * size, and a hole gets little whatever its size. */
struct vms_address_scale {
    VMS_VEC(struct vms_scale_edge) edges;
    /* For each band of the history. Both are 0 if it is hidden. */
    VMS_VEC(struct vms_band_place) places;
};

/* `hidden` has bit N set to leave out category N. It replaces the scale before; zeroed is empty. */
void vms_address_scale_build(struct vms_address_scale *scale, const struct vms_region_history *history,
                             uint32_t hidden);
void vms_address_scale_deinit(struct vms_address_scale *scale);
double vms_address_scale_position(const struct vms_address_scale *scale, uint64_t address);
uint64_t vms_address_scale_address(const struct vms_address_scale *scale, double position);

struct vms_band_window {
    double from, to;    /* point N lasts from N to N + 1 */
    double top, bottom; /* on the scale */
    size_t width, height;
};

/* Fills `pixels`, row by row, with 1 + the band at the middle of each, or 0. */
void vms_bands_paint(const struct vms_region_history *history, const struct vms_address_scale *scale,
                     const struct vms_band_window *window, uint32_t *pixels);

enum vms_region_order {
    VMS_REGIONS_BY_ADDRESS,
    VMS_REGIONS_BY_SIZE,
    VMS_REGIONS_BY_RESIDENT,
    VMS_REGIONS_BY_DIRTY,
    VMS_REGIONS_BY_SWAPPED,
    VMS_REGIONS_BY_TYPE,
    VMS_REGION_ORDERS,
};

/* Sizes go largest first, and unknown ones last. */
void vms_regions_sort(const struct vms_model_region **regions, size_t count, enum vms_region_order order);
/* Whether it has a start and a size, and so a place in an address space. */
bool vms_region_is_placed(const struct vms_model_region *region);
/* The band that is this region at this point, or NULL. */
const struct vms_band *vms_region_history_find(const struct vms_region_history *history,
                                               const struct vms_model_region *region, size_t point);
