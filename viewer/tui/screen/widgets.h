/* Small pieces that several views draw or handle alike. */
#pragma once

#include "viewer/analysis/growth/timeline.h"
#include "viewer/tui/screen/canvas.h"
#include "viewer/tui/screen/events.h"

/* Of a column of sizes with their error bars. */
enum { VMS_ESTIMATE_WIDTH = 23 };

/* The cursor and the scroll position of a list. */
struct vms_list {
    size_t row, top;
    int height; /* as last drawn */
};

/* False unless the event moves in lists. */
bool vms_list_handle(struct vms_list *list, const struct vms_event *event, size_t count);
/* Scrolls to the cursor, draws its bar and a scroll bar, and makes the rows buttons. Returns how many show. */
int vms_list_draw(struct vms_list *list, struct vms_canvas *canvas, struct vms_rect area, size_t count);

/* A title and a rule to the end of the row. */
void vms_draw_heading(struct vms_pen pen, const char *title);
void vms_draw_bar(struct vms_pen *pen, int width, uint32_t colour, double share);
/* A coloured square, or the letter that stands for it in pictures, and a name. */
void vms_draw_swatch(struct vms_pen *pen, struct vms_pixel pixel, uint32_t ink, const char *name);
/* Breaks the text between words, and returns the number of rows. */
int vms_draw_wrapped(struct vms_canvas *canvas, struct vms_rect area, uint32_t ink, const char *text);
/* What a view shows in place of what it lacks. `hint` may be NULL. */
void vms_draw_notice(struct vms_canvas *canvas, struct vms_rect area, const char *message, const char *hint);
/* The same in the snapshot's own words, if it has any about `what`. */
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

/* Its file's name, else its type. */
const char *vms_region_name(const struct vms_model_region *region);
struct vms_pixel vms_category_pixel(Vms__Category category);
double vms_share(uint64_t part, uint64_t whole);
/* "12.5%" */
struct vms_label vms_percent_label(uint64_t part, uint64_t whole);
/* "+1.5 MiB" or "-12", in the form that `label` gives; "?" if either is unknown. */
struct vms_label vms_signed_label(uint64_t before, uint64_t after, struct vms_label (*label)(uint64_t));
uint32_t vms_change_ink(uint64_t before, uint64_t after);
