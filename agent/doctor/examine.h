/* Checks of the agent's ways of reading a process. Each runs in a child (see isolate.h). */
#pragma once

#include "agent/capture/source.h"
#include "agent/doctor/finding.h"
#include "agent/doctor/test_process.h"

enum vms_checked_part {
    VMS_CHECKED_REGIONS,
    VMS_CHECKED_HEAP,
    VMS_CHECKED_EXACT_HEAP, /* the recorder's, which also has no excuse for being unavailable */
    VMS_CHECKED_LEAKS,
    VMS_CHECKED_SAMPLES,
};

struct vms_finding vms_examine_source(const struct vms_selftest_process *test_process, const struct vms_source *source,
                                      enum vms_checked_part checked);
/* That the process list has it, with its name and footprint. */
struct vms_finding vms_examine_listing(const struct vms_selftest_process *test_process);
/* That its memory can be read. */
struct vms_finding vms_examine_contents(const struct vms_selftest_process *test_process);
/* That the memory which one that was started with VMS_EXPECTED_SHARE shares with its child counts once in their sum. */
struct vms_finding vms_examine_sharing(const struct vms_selftest_process *test_process);
/* That a search finds the block that this recorded one has lost, with its stack, and none that it holds. */
struct vms_finding vms_examine_leaks(const struct vms_selftest_process *test_process);
/* That a snapshot of a program of the system's own has regions and a heap. Only its pid is used. */
struct vms_finding vms_examine_protected(const struct vms_selftest_process *test_process);
