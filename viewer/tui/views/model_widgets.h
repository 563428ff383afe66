/* Parts of a snapshot that several views draw alike. */
#pragma once

#include "viewer/analysis/growth/timeline.h"
#include "viewer/tui/data/view_data.h"
#include "viewer/tui/screen/widgets.h"

/* A notice that the snapshot lacks `what`, with its own reason and hint if it has them. */
void vms_draw_lack(struct vms_canvas *canvas, struct vms_rect area, const struct vms_model *model, const char *what,
                   const char *fallback_hint);
/* The frame's name, and faintly its place. */
void vms_draw_frame(struct vms_pen *pen, uint32_t ink, const struct vms_model_frame *frame);
/* A frame a row, innermost first. */
void vms_draw_stack(struct vms_canvas *canvas, struct vms_rect area, const struct vms_model_process *process,
                    uint32_t stack);
/* Its type, range, protection and file. */
void vms_draw_region(struct vms_pen *pen, const struct vms_model_region *region);
/* Labels along a row. `from` and `to` are positions on the timeline's clock, or else numbers of points. */
void vms_draw_time_axis(struct vms_canvas *canvas, struct vms_rect row, const struct vms_timeline *timeline,
                        double from, double to, bool by_point);
/* The functions or classes that hold most of the heap, under a heading. Returns the number of rows. */
int vms_draw_largest(struct vms_loaded_snapshot *snapshot, struct vms_canvas *canvas, struct vms_rect area);

/* Its file's name, else its type. */
const char *vms_region_name(const struct vms_model_region *region);
struct vms_pixel vms_category_pixel(Vms__Category category);
