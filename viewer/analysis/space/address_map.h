/* An address space as a line without its holes, and that line folded into a picture. */
#pragma once

#include "viewer/analysis/space/block_index.h"

struct vms_map_span {
    uint64_t address, size;
    uint64_t offset, length;               /* on the line. `length` is less than `size` if it is folded */
    const struct vms_model_region *region; /* borrowed; NULL if it is known only from what is in it */
    bool released;                         /* only the baseline has it */
};

/* Zeroed is empty. Add what there is, most trusted first, then finish it. */
struct vms_address_map {
    VMS_VEC(struct vms_map_span) spans; /* by address and by offset, without overlaps */
    uint64_t length;
};

/* These add only the addresses that the map lacks. */
void vms_address_map_add(struct vms_address_map *map, const struct vms_map_span *spans, size_t count);
void vms_address_map_add_regions(struct vms_address_map *map, const struct vms_model_process *process, bool released);
void vms_address_map_add_blocks(struct vms_address_map *map, const struct vms_block_index *blocks, bool released);
/* Gives the spans their places. A hole shrinks to a small gap, and so does a reservation that cannot be accessed. */
void vms_address_map_finish(struct vms_address_map *map);
void vms_address_map_deinit(struct vms_address_map *map);

/* The offset of an address, or of the next one that the map has. */
uint64_t vms_address_map_offset(const struct vms_address_map *map, uint64_t address);

/* What one pixel stands for. */
struct vms_map_pixel {
    const struct vms_map_span *span; /* the one with the most of it; NULL if there is none */
    uint64_t address, size;          /* its part of that span */
};

struct vms_map_pixel vms_address_map_pixel(const struct vms_address_map *map, uint64_t offset, uint64_t length);

/* Hilbert: squares side by side, each a Hilbert curve that leads into the next. Rows: left to right, then down.
 * Blocks: squares of 8 by 8 pixels, in rows. */
enum vms_map_layout { VMS_MAP_HILBERT, VMS_MAP_ROWS, VMS_MAP_BLOCKS, VMS_MAP_LAYOUTS };

struct vms_map_view {
    enum vms_map_layout layout;
    unsigned shift;    /* a pixel is 2^shift bytes of the line */
    unsigned order;    /* the picture is 2^order pixels high */
    uint64_t squares;  /* and this many times as wide */
    int64_t left, top; /* of the window, in the picture */
    unsigned zoom;     /* steps in from the fit */
};

/* The whole line, as large as fits, in the middle of a window. */
struct vms_map_view vms_map_view_fit(enum vms_map_layout layout, uint64_t length, unsigned width, unsigned height);
/* Where on the line a pixel of the window starts; unknown outside the picture. */
uint64_t vms_map_view_offset(const struct vms_map_view *view, int64_t x, int64_t y);
/* The pixel of an offset, which may be outside the window. */
void vms_map_view_place(const struct vms_map_view *view, uint64_t offset, int64_t *x, int64_t *y);
/* Moves the window so that the offset is at this pixel. */
void vms_map_view_anchor(struct vms_map_view *view, uint64_t offset, int64_t x, int64_t y);
/* Doubles or halves the picture's sides around a pixel. False at a byte or two a pixel, and at the fit. */
bool vms_map_view_zoom(struct vms_map_view *view, bool in, int64_t x, int64_t y);
