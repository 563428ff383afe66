/* The terminal, of which there is one. Whatever ends or stops the program puts it back as it was. */
#pragma once

#include "common/base/buffer.h"
#include "viewer/tui/screen/canvas.h"
#include "viewer/tui/screen/events.h"

bool vms_screen_open(struct vms_error *err);
void vms_screen_close(void);
/* If a signal asked the program to end, this lets it. */
void vms_screen_obey_signal(void);

/* Blanks the canvas at the terminal's size. */
void vms_screen_begin(struct vms_canvas *canvas);
void vms_screen_show(const struct vms_canvas *canvas);

/* Sleeps until there is input, `wake_fd` is readable or the time is up; -1 is for ever. False once the terminal is
 * gone or a signal asks the program to end. */
bool vms_screen_wait(int wake_fd, int milliseconds);
/* False if there is none. */
bool vms_screen_next_event(struct vms_event *event);
/* Standard error would write over the screen, so it is caught. Gets the last line since the call before, if any. */
bool vms_screen_take_remark(struct vms_buffer *line);
