/* Small pieces that several views draw or handle alike. */
#pragma once

#include "common/base/units.h"
#include "viewer/tui/screen/canvas.h"
#include "viewer/tui/screen/events.h"

/* Of a column of sizes with their error bars. */
enum { VMS_ESTIMATE_WIDTH = 23 };

/* The cursor and the scroll position of a list. */
struct vms_list {
    size_t row, top;
    int height; /* as last drawn */
};

/* Whether the event is a click on the row that has the cursor, which counts as Enter. */
bool vms_list_is_activated(const struct vms_list *list, const struct vms_event *event);
/* Moves the cursor as the key or the mouse says. */
void vms_list_handle(struct vms_list *list, const struct vms_event *event, size_t count);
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

double vms_share(uint64_t part, uint64_t whole);
/* "12.5%" */
struct vms_label vms_percent_label(uint64_t part, uint64_t whole);
/* "+1.5 MiB" or "-12", in the form that `label` gives; "?" if either is unknown. */
struct vms_label vms_signed_label(uint64_t before, uint64_t after, struct vms_label (*label)(uint64_t));
uint32_t vms_change_ink(uint64_t before, uint64_t after);
