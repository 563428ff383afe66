/* The causes among which a footprint is divided, and one process's sizes for them. */
#pragma once

#include "viewer/model/model.h"

enum vms_cause {
    /* The parts of one process's footprint. */
    VMS_CAUSE_HEAP,
    VMS_CAUSE_FRAGMENTATION,
    VMS_CAUSE_MAPPING,
    VMS_CAUSE_THREADS,
    VMS_CAUSE_SHARED,
    VMS_CAUSE_FILES,
    VMS_CAUSE_RECORDER,
    VMS_CAUSE_UNEXPLAINED,
    VMS_PROCESS_CAUSES,
    /* What further evidence makes of the heap, and of mappings. */
    VMS_CAUSE_LOST = VMS_PROCESS_CAUSES,
    VMS_CAUSE_HELD,
    VMS_CAUSE_RUNTIME,
    /* What only several processes show. */
    VMS_CAUSE_COPY_ON_WRITE,
    VMS_CAUSE_PROCESSES,
    /* No part of the footprint. */
    VMS_CAUSE_OUTSIDE,
};

/* As JSON spells it. */
const char *vms_cause_name(enum vms_cause cause);

/* How much a snapshot knows of a process's heap. */
enum vms_heap_knowledge { VMS_HEAP_UNKNOWN, VMS_HEAP_TOTALS, VMS_HEAP_PLACED };
enum vms_heap_knowledge vms_heap_knowledge_of(const struct vms_model_process *process);

/* The parts and `sharing` add up to the process's share of the snapshot's footprint. */
struct vms_cause_sizes {
    int64_t of[VMS_PROCESS_CAUSES];
    int64_t sharing; /* at most 0: what it is spared of private pages that it shares after a fork */
};

/* It uses no more than that knowledge, so that snapshots which know more can be compared with those that know less. */
struct vms_cause_sizes vms_divide_footprint(const struct vms_model_process *process, enum vms_heap_knowledge knowledge);
/* The cause that a region's memory goes to if nothing is known of what lies in it, and how much that is. */
enum vms_cause vms_region_cause(const struct vms_model_region *region);
uint64_t vms_region_footprint(const struct vms_model_process *process, const struct vms_model_region *region);

/* A size that can be added and subtracted without overflow; 0 if it is unknown. */
int64_t vms_figure(uint64_t bytes);
/* For sums of any number of changes, which saturate where a forged snapshot would overflow them. */
void vms_add_change(int64_t *sum, int64_t change);
