/* A child whose memory is known. */
#pragma once

#include <sys/types.h>

#include "agent/doctor/expected.h"
#include "common/base/memory.h"

struct vms_patient {
    pid_t pid;
    int socket;
    struct vms_truth truth;
};

/* `argv` is a command that is, or becomes, the patient's program. Returns once its memory is at rest. */
bool vms_patient_start(const char *const *argv, struct vms_patient **out, struct vms_error *err);
/* Starts a program that copies its input to its output, as cat does. Its truth is empty. */
bool vms_patient_start_echo(const char *path, struct vms_patient **out, struct vms_error *err);
void vms_patient_destroy(struct vms_patient *patient);
VMS_DEFINE_RELEASE(vms_patient)
