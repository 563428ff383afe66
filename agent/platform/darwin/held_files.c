/* macOS has neither memfds nor a way to ask for the size in memory of a deleted file, so none is found. */
#include "agent/platform/held_files.h"

void vms_platform_list_held_files(const Vms__Process *process, struct vms_arena *arena, vms_held_files *out)
{
    (void)process, (void)arena, (void)out;
}

bool vms_platform_measure_mapped(const Vms__Process *process, bool as_share, struct vms_held_file *files, size_t count,
                                 struct vms_error *err)
{
    (void)process, (void)as_share, (void)err;
    for (size_t i = 0; i < count; i++)
        files[i].bytes = 0;
    return true;
}
