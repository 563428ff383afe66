/* The ways to colour the address map. */
#pragma once

#include "viewer/tui/data/view_data.h"
#include "viewer/tui/screen/canvas.h"

enum vms_map_colouring { VMS_MAP_BY_CATEGORY, VMS_MAP_BY_PAGE, VMS_MAP_BY_BLOCK, VMS_MAP_BY_ACCESS };

struct vms_legend_entry {
    struct vms_pixel pixel;
    const char *name;
};

enum { VMS_MOST_LEGEND_ENTRIES = 10 };

const char *vms_map_colouring_name(enum vms_map_colouring colouring);
/* Among those that suit the map. */
enum vms_map_colouring vms_map_next_colouring(const struct vms_view_map *map, enum vms_map_colouring colouring);
struct vms_pixel vms_map_colour(const struct vms_view_map *map, enum vms_map_colouring colouring,
                                struct vms_map_pixel pixel);
size_t vms_map_legend(const struct vms_view_map *map, enum vms_map_colouring colouring,
                      struct vms_legend_entry *entries);
/* What the snapshot lacks for this colouring, or NULL. */
const char *vms_map_caveat(const struct vms_view_map *map, enum vms_map_colouring colouring);
