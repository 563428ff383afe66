/* Tables of keys. One table dispatches the keys and makes both their help and their hints. */
#pragma once

#include "common/base/buffer.h"
#include "viewer/tui/data/tab.h"
#include "viewer/tui/screen/events.h"

/* What a view's functions and the handlers of keys are called with. */
struct vms_context {
    struct vms_app *app;
    struct vms_tab *tab; /* NULL at home */
    void *state;         /* of the view that shows */
    /* For handlers only. */
    struct vms_event event;
    size_t choice; /* which of the binding's keys it is, from 0 */
};

/* These stand for several keys in a table. */
enum {
    VMS_KEY_VIEW_NUMBER = -1, /* 1 to 9, which `choice` counts */
    VMS_KEY_TEXT = -2,        /* any character that the table does not bind otherwise */
};

enum { VMS_MOST_KEYS = 6 };

/* A row of a table, which ends with a zeroed one. */
struct vms_binding {
    int keys[VMS_MOST_KEYS];
    /* A line of help; NULL for the mouse. With a %s it continues the line above, and names the keys there. */
    const char *description;
    void (*handle)(const struct vms_context *context);
    const char *hint;                             /* a word for the bottom line; NULL keeps the keys off it */
    bool (*is_hinted)(const struct vms_tab *tab); /* NULL means always */
    int hint_key;                                 /* what a click on the hint sends, if not the first key */
    bool hint_comes_first;
    bool is_urgent;       /* it also works in a prompt and in the help */
    const int *stand_for; /* in place of a handler: the key that each of them means */
    /* In place of all else: a table that several views share, and that includes no other. */
    const struct vms_binding *include;
};

// clang-format off
/* In the order of h, j, k and l. */
#define VMS_ARROWS {VMS_KEY_LEFT, VMS_KEY_DOWN, VMS_KEY_UP, VMS_KEY_RIGHT}
/* What vms_list_handle takes besides the arrows. */
#define VMS_LIST_BINDINGS(handler)                                                 \
    {{VMS_KEY_PAGE_UP, VMS_KEY_PAGE_DOWN}, "move by a page", .handle = (handler)}, \
    {{VMS_KEY_HOME, VMS_KEY_END}, "; %s go to the ends", .handle = (handler)},     \
    {{VMS_KEY_WHEEL_UP, VMS_KEY_WHEEL_DOWN, VMS_KEY_PICK_ROW}, .handle = (handler)}
// clang-format on

typedef VMS_VEC(const struct vms_binding *) vms_bindings;

/* Each is -1, 0 or 1. */
struct vms_direction {
    int across, down;
};

/* For a binding of four keys in the order of VMS_ARROWS. */
struct vms_direction vms_direction_of(const struct vms_context *context);

/* The rows of the table and of those that it includes. The caller releases the vector. */
vms_bindings vms_keys_list(const struct vms_binding *table);
/* NULL if the key is not bound. */
const struct vms_binding *vms_keys_find(const struct vms_binding *table, int key, size_t *choice);
/* A view that takes text has no keys but those of its own table. */
bool vms_keys_take_text(const struct vms_binding *table);
/* Appends the names of the binding's keys, as in "PgUp PgDn". */
void vms_binding_name(const struct vms_binding *binding, const char *separator, size_t view_count,
                      struct vms_buffer *out);
