/* Among many rows of noise, some rise by chance. These tests keep that to under 1% of series. */
#pragma once

#include <stdbool.h>

#include "viewer/analysis/growth/trend.h"

/* How the bytes of a row have changed from point to point, or how its number of blocks has. Zeroed is not at all. */
struct vms_movement {
    uint32_t moves, falls;
    float least, most, largest_fall, squares; /* the last is the sum over the moves */
};

enum { VMS_PACES = 33 }; /* the bit lengths that a number of moves can have */

/* The rows that have fallen at some time, by how often they moved. Zeroed is none. */
struct vms_noise {
    struct vms_rivals {
        size_t rows;
        size_t walks;                 /* that do not keep to a level */
        size_t emptied, moves, falls; /* that have lost much at once, and their movements */
    } by_pace[VMS_PACES];
};

/* Either figure may be unknown. */
void vms_movement_add(struct vms_movement *movement, uint64_t before, uint64_t after);
void vms_noise_add(struct vms_noise *noise, const struct vms_movement *movement);
/* Those that have moved more than once. */
size_t vms_noise_rows(const struct vms_noise *noise);

/* A row whose floor rises evenly. */
struct vms_candidate {
    const struct vms_reading *readings;
    size_t count, points; /* the readings are the lows of so many points */
    bool of_blocks;
    struct vms_movement movement;
};

bool vms_beats_chance(const struct vms_candidate *candidate, const struct vms_noise *noise);
/* The fewest points that so many rows of noise are unlikely to put in rising order. */
size_t vms_points_to_tell(size_t noisy_rows);
