#include "agent/capture/darwin/recorder_memory.h"

#include "agent/recorder/abi/darwin/layout.h"

void vms_list_recorder_memory(const struct vms_vm_map *map, vms_spans *spans)
{
    /* The table can have no tag, but lies between two margins that have. */
    const struct vms_map_entry *margin = NULL;
    VMS_EACH(entry, &map->entries) {
        if (margin && entry->start != entry[-1].end)
            margin = NULL;
        if (entry->tag == VMS_RECORDER_TAG) {
            vms_spans_add(spans, margin ? margin->end : entry->start, entry->end);
            margin = entry->end - entry->start == VMS_TABLE_MARGIN ? entry : NULL;
        } else if (entry->tag || entry->is_file) {
            margin = NULL;
        }
    }
}

void vms_mark_recorder_memory(struct vms_capture *capture, const struct vms_vm_map *map)
{
    VMS_AUTO_VEC vms_spans spans = {0};
    if (capture->process->recorded)
        vms_list_recorder_memory(map, &spans);
    VMS_EACH(span, &spans)
        vms_builder_recorder_memory(capture->builder, span->start, span->end);
}
