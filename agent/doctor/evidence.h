/* A sink that holds a snapshot of the test process against the expected figures. */
#pragma once

#include "agent/doctor/expected.h"
#include "agent/doctor/finding.h"
#include "common/base/map.h"
#include "common/snapshot/checker.h"

struct vms_evidence {
    struct vms_sink sink;
    const struct vms_expected *expected;
    struct vms_checker checker;
    struct vms_map sizes; /* by address, of known blocks that have not come yet and of freed ones */
    struct vms_map frames_in_function, stacks_in_function;
    struct {
        uint64_t listed, totalled, in_memory;
        bool has_code, has_stack;
        uint64_t mapping_size, mapping_in_memory;
    } regions;
    struct {
        uint64_t blocks, bytes; /* as the source states them */
        uint64_t listed, found, freed, too_small, too_large, rounded, with_stack, in_function;
    } heap;
    struct {
        bool found_planted, planted_in_function;
        uint64_t held, others; /* marked as lost: known blocks that the program holds, and the system's own */
    } leaks;
    uint64_t cpu_samples; /* with a stack */
};

struct vms_sink *vms_evidence_init(struct vms_evidence *evidence, const struct vms_expected *expected);
void vms_evidence_deinit(struct vms_evidence *evidence);

/* Its figure is how much of the known mapping is in memory. */
struct vms_finding vms_judge_regions(const struct vms_evidence *evidence);
/* An `exact` source owes every block with its requested size and its stack. Others may round sizes up, or give only
 * totals. Its figure is the number of blocks. */
struct vms_finding vms_judge_heap(const struct vms_evidence *evidence, bool exact);
struct vms_finding vms_judge_leaks(const struct vms_evidence *evidence, bool is_recorded);
struct vms_finding vms_judge_samples(const struct vms_evidence *evidence);
