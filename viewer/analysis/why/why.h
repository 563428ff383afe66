/* Why a footprint grows: whether it does, and the causes of its change. Only the newest run of a program counts. */
#pragma once

#include "viewer/analysis/why/findings.h"

enum vms_outlook {
    VMS_OUTLOOK_STEADY,
    VMS_OUTLOOK_UNSURE,  /* it grew, but the series is too short or too uneven to tell whether it goes on */
    VMS_OUTLOOK_SLOWING, /* as in a warm-up, or while a cache fills */
    VMS_OUTLOOK_STOPPED,
    VMS_OUTLOOK_VARYING, /* it falls about as much as it rises, as under a garbage collector */
    VMS_OUTLOOK_FLAT,
    VMS_OUTLOOK_SHRANK,
};

/* It must not move. */
struct vms_why {
    struct vms_model_consumer consumer;
    size_t earlier_runs;
    /* The rest is set by vms_why_finish. */
    const struct vms_tracks *tracks; /* those that the findings come from */
    enum vms_outlook outlook;
    int64_t delta;
    int64_t steady; /* the rise of the findings that grow steadily, or 0 if that is too little to matter */
    uint64_t bytes, highest;
    double span;
    const char *unit; /* of the span, as in growth.h */
    vms_findings findings;

    struct vms_tracks with_heaps, without_heaps; /* the second has every snapshot */
};

/* Give the consumer the snapshots in order of time. */
struct vms_model_consumer *vms_why_init(struct vms_why *why, struct vms_wrappers *wrappers);
/* False unless the newest run has two snapshots whose size is known. */
bool vms_why_finish(struct vms_why *why);
void vms_why_deinit(struct vms_why *why);

const char *vms_outlook_name(enum vms_outlook outlook);
/* Whether the finding deserves a reader's attention. A steady one does even if the footprint hides it. */
bool vms_finding_matters(const struct vms_why *why, const struct vms_finding *finding);
/* Whether it may be a leak in the heap, of which a search could say more. */
bool vms_finding_needs_search(const struct vms_why *why, const struct vms_finding *finding);

struct vms_cause_part {
    uint64_t bytes;
    enum vms_cause cause;
    bool is_unwalked; /* of the heap: it includes free memory, since some blocks are unknown */
};

/* What the footprint is made of at the end, largest first. Returns how many parts there are. */
size_t vms_why_makeup(const struct vms_why *why, struct vms_cause_part parts[VMS_PROCESS_CAUSES]);
