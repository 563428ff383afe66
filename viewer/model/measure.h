/* A figure of a snapshot, and how far it can be trusted. */
#pragma once

#include "viewer/model/gaps.h"
#include "viewer/model/model.h"

/* Zeroed, there is none. */
struct vms_doubt {
    const struct vms_model_process *process;
    const Vms__Missing *missing; /* the snapshot's own word on it, or NULL */
    bool is_unknown;             /* the process has no such figure at all */
};

struct vms_measure {
    uint64_t bytes;    /* as far as they are known */
    double variance;   /* if they come from a sample */
    uint64_t rounding; /* the most that their source may have rounded off */
    struct vms_doubt too_low, too_high;
};

/* The processes that one figure is of: all together, or one alone where each is shown at its own end. */
struct vms_scope {
    size_t first, count;
};

/* A view with just those processes and the summary of all. It is not released. */
struct vms_model vms_model_part(const struct vms_model *model, struct vms_scope scope);

struct vms_measure vms_measure(const struct vms_model *scope, enum vms_metric metric);
/* How much higher sampling and rounding may leave the true figure. */
uint64_t vms_measure_slack(double variance, uint64_t rounding);
/* Whether a heap of this size shows what was live at the peak. False if either is unknown. */
bool vms_is_at_peak(uint64_t heap, uint64_t peak);
