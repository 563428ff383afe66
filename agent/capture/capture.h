/* Takes one process's snapshot, each part from the best source that the process allows. */
#pragma once

#include "agent/capture/source.h"

struct vms_capture_options {
    bool with_contents;
    /* Marks each block as reachable or lost, for which it pauses the process. If it cannot, "leaks" are missing. */
    bool find_leaks;
    /* A root caller becomes the target's user, for good, once it holds its handles. */
    bool drop_privileges;
};

/* Writes the Process element and all that belongs to it; the caller writes the header and the end. What cannot be had
 * becomes a "missing" entry. It fails if the process exits, or if nothing at all can be read of it. */
bool vms_capture_process(const Vms__Process *process, const struct vms_capture_options *options,
                         struct vms_builder *builder, struct vms_error *err);
