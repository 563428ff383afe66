/* Runtimes that keep a heap of their own in raw mappings. */
#pragma once

#include "viewer/model/model.h"

struct vms_runtime {
    const char *name; /* as in "the own heap of NAME" */
    const char *hint; /* its own tool */
};

/* NULL if the process has none that we know. */
const struct vms_runtime *vms_runtime_of(const struct vms_model_process *process);
