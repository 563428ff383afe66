/* Checks of the agent's ways of reading a process. Each runs in a child (see isolate.h). */
#pragma once

#include "agent/capture/source.h"
#include "agent/doctor/finding.h"
#include "agent/doctor/test_process.h"

enum vms_duty {
    VMS_DUTY_REGIONS,
    VMS_DUTY_HEAP,
    VMS_DUTY_EXACT_HEAP, /* the recorder's, which also has no excuse for being unavailable */
    VMS_DUTY_LEAKS,
    VMS_DUTY_SAMPLES,
};

struct vms_finding vms_examine_source(const struct vms_patient *patient, const struct vms_source *source,
                                      enum vms_duty duty);
/* That the process list has it, with its name and footprint. */
struct vms_finding vms_examine_listing(const struct vms_patient *patient);
/* That its memory can be read. */
struct vms_finding vms_examine_contents(const struct vms_patient *patient);
/* That the memory which one that was started with VMS_PATIENT_SHARE shares with its child counts once in their sum. */
struct vms_finding vms_examine_sharing(const struct vms_patient *patient);
/* That a search finds the block that this recorded one has lost, with its stack, and none that it holds. */
struct vms_finding vms_examine_leaks(const struct vms_patient *patient);
/* That a snapshot of a program of the system's own has regions and a heap. Only its pid is used. */
struct vms_finding vms_examine_protected(const struct vms_patient *patient);
