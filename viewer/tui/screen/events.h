/* What the user does. */
#pragma once

#include <stddef.h>

#define VMS_CONTROL(letter) ((letter) - 'a' + 1)

/* A key is a byte of text, a control character or one of these. */
enum vms_key {
    VMS_KEY_TAB = '\t',
    VMS_KEY_ENTER = '\r',
    VMS_KEY_ESCAPE = 27,
    VMS_KEY_BACKSPACE = 127,
    VMS_KEY_UP = 256,
    VMS_KEY_DOWN,
    VMS_KEY_LEFT,
    VMS_KEY_RIGHT,
    VMS_KEY_PAGE_UP,
    VMS_KEY_PAGE_DOWN,
    VMS_KEY_HOME,
    VMS_KEY_END,
    VMS_KEY_BACK_TAB,
    /* These have a place. */
    VMS_KEY_CLICK,
    VMS_KEY_DRAG,
    VMS_KEY_WHEEL_UP,
    VMS_KEY_WHEEL_DOWN,
    /* Only buttons send these, with a value. */
    VMS_KEY_PICK_TAB,
    VMS_KEY_PICK_POINT,
    VMS_KEY_PICK_ROW,
    VMS_KEY_PICK_ITEM,
    VMS_KEY_PICK_OPTION,
};

struct vms_event {
    int key;
    int x, y;
    int moved_x, moved_y; /* by a drag, since the event before */
    size_t value;
};
