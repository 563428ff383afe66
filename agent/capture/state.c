#include "agent/capture/state.h"

void vms_capture_state_deinit(struct vms_capture_state *state)
{
    VMS_EACH(image, &state->images)
        vms_map_deinit(&image->frames);
    vms_map_deinit(&state->no_image.frames);
    vms_map_deinit(&state->image_numbers);
    vms_vec_deinit(&state->images);
    vms_vec_deinit(&state->loaded);
    vms_vec_deinit(&state->frame_keys);
    vms_vec_deinit(&state->locations);
    vms_vec_deinit(&state->blocks);
    vms_classes_deinit(&state->classes);
    vms_leak_search_destroy(state->leaks);
    vms_arena_deinit(&state->arena);
}
