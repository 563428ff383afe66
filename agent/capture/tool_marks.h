/* What the system's leak tool found, kept by address for the blocks of a source that knows more about them. */
#pragma once

#include "common/base/map.h"
#include "common/snapshot/builder.h"

/* Zeroed is empty. */
struct vms_tool_marks {
    struct vms_sink sink;
    struct vms_builder *snapshot;
    struct vms_map states; /* of the lost blocks */
    uint64_t lost_blocks;  /* with those that the tool counted but did not list */
    uint64_t given;
};

/* A builder for the tool's heap, which the caller destroys. Only what the tool says of its pause and of the limits of
 * its search goes on to `snapshot`. */
struct vms_builder *vms_tool_marks_listen(struct vms_tool_marks *marks, struct vms_builder *snapshot,
                                          const Vms__Process *process);
/* Ask once for each block. The blocks must be listed after the search: a lost one cannot be freed meanwhile. */
Vms__LeakState vms_tool_marks_give(struct vms_tool_marks *marks, uint64_t address);
/* Afterwards. `why_partial` is NULL, or says why there are live blocks of the program's that were not asked for. */
void vms_tool_marks_report(const struct vms_tool_marks *marks, const char *why_partial);
void vms_tool_marks_deinit(struct vms_tool_marks *marks);
