#include "viewer/tui/data/view_states.h"

#include <string.h>

#include "common/base/memory.h"

void *vms_view_states_find(const vms_view_states *states, const struct vms_state_type *type)
{
    VMS_EACH(entry, states) {
        if (entry->type == type)
            return entry->state;
    }
    return NULL;
}

void *vms_view_states_get(vms_view_states *states, const struct vms_state_type *type)
{
    void *state = vms_view_states_find(states, type);
    if (state)
        return state;
    state = vms_alloc(1, type->size);
    if (type->initial)
        memcpy(state, type->initial, type->size);
    vms_vec_push(states, (struct vms_view_state){type, state});
    return state;
}

void vms_view_states_remove(vms_view_states *states, const struct vms_state_type *type)
{
    VMS_EACH(entry, states) {
        if (entry->type != type)
            continue;
        if (type->release)
            type->release(entry->state);
        free(entry->state);
        *entry = states->items[--states->count];
        return;
    }
}

void vms_view_states_deinit(vms_view_states *states)
{
    while (states->count)
        vms_view_states_remove(states, states->items[0].type);
    vms_vec_deinit(states);
}
