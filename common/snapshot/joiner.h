/* Joins snapshots into one: the first header is kept, and the end marks are added up. */
#pragma once

#include "common/snapshot/sink.h"

struct vms_joiner {
    struct vms_sink sink;
    struct vms_sink *out;
    Vms__End end;
};

struct vms_sink *vms_joiner_init(struct vms_joiner *joiner, struct vms_sink *out);
/* Writes the end mark. */
bool vms_joiner_finish(struct vms_joiner *joiner, struct vms_error *err);
