#include "viewer/model/paths.h"

#include <inttypes.h>

#include "viewer/model/call_site.h"

static uint32_t identify(struct vms_paths *paths, const struct vms_model_frame *frame, struct vms_buffer *text)
{
    text->size = 0;
    vms_frame_name(frame, text);
    vms_buffer_printf(text, "\n%s\n%s\n%" PRIu32, frame->image && frame->image->path ? frame->image->path : "",
                      frame->file ? frame->file : "", frame->line);
    /* Without lines, only the offset tells two calls in one function apart. */
    if (!frame->line)
        vms_buffer_printf(text, "\n%" PRIx64, frame->offset);
    return vms_intern(&paths->frames, text->data, text->size, NULL);
}

uint32_t *vms_paths_of_nodes(struct vms_paths *paths, const struct vms_model_process *process)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    VMS_AUTO_FREE uint32_t *identities = vms_alloc(process->frames.count, sizeof *identities);
    for (size_t key = 1; key < process->frames.count; key++)
        identities[key] = identify(paths, &process->frames.items[key], &text);

    uint32_t *result = vms_alloc(process->nodes.count, sizeof *result);
    for (size_t i = 1; i < process->nodes.count; i++) {
        const struct vms_model_node *node = &process->nodes.items[i];
        uint64_t *path =
            vms_map_at(&paths->path_of_call, (uint64_t)result[node->caller] << 32 | identities[node->frame]);
        if (!*path)
            *path = ++paths->count;
        result[i] = (uint32_t)*path;
    }
    return result;
}

void vms_paths_deinit(struct vms_paths *paths)
{
    vms_interner_deinit(&paths->frames);
    vms_map_deinit(&paths->path_of_call);
}
