/* What views remember, which a tab keeps for them without knowing what it is. */
#pragma once

#include "common/base/vec.h"

struct vms_state_type {
    size_t size;
    const void *initial;          /* NULL starts it zeroed */
    void (*release)(void *state); /* optional */
};

struct vms_view_state {
    const struct vms_state_type *type;
    void *state;
};

/* At most one of each type. Zeroed is empty. */
typedef VMS_VEC(struct vms_view_state) vms_view_states;

/* Creates the state when it is first asked for. It never moves. */
void *vms_view_states_get(vms_view_states *states, const struct vms_state_type *type);
/* Or NULL. */
void *vms_view_states_find(const vms_view_states *states, const struct vms_state_type *type);
void vms_view_states_remove(vms_view_states *states, const struct vms_state_type *type);
void vms_view_states_deinit(vms_view_states *states);
