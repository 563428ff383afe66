/* A live process on macOS, as a target. */
#pragma once

#include "agent/platform/darwin/hints.h"
#include "agent/platform/darwin/kernel.h"
#include "agent/platform/darwin/task.h"
#include "agent/platform/platform.h"
#include "common/base/map.h"
#include "common/symbols/symbols.h"

struct vms_cached_symbols {
    struct vms_build_id uuid;
    struct vms_symbols *symbols;
    bool file_is_barred;
};

struct vms_live_process {
    struct vms_target target;
    struct vms_process_facts facts;
    uint64_t pid_version;
    vms_port task;                  /* 0 if it was refused */
    enum vms_protection protection; /* that had it refused */
    struct vms_error why_no_task;
    vms_port own_task; /* for readers of our own copy of the shared cache */
    VMS_VEC(struct vms_cached_symbols) symbols;
    struct vms_interner paths;
};

bool vms_fail_gone(pid_t pid, struct vms_error *err);
