/* Starting and ending the recording of a running process. linux/ and darwin/ implement it. */
#pragma once

#include "agent/broker/tasks.h"

enum vms_recording_kind { VMS_NOT_RECORDED, VMS_RECORDED_FROM_START, VMS_RECORDED_SINCE_ATTACH };

/* What a worker answers. It can make us refuse or say something wrong about that process, and no more. */
struct vms_attach_survey {
    uint64_t keeper; /* the name of its socket, if it is attached */
    uint8_t kind;
    uint8_t has_library, has_own_malloc;
    uint8_t is_marked; /* its table says that it has been detached */
};

/* Both fill in *outcome, whose process is the one that is given. With `while_connected`, the recording ends when this
 * process does. */
bool vms_attach(const struct vms_task_setting *setting, Vms__Process *process, const Vms__AttachProcess *request,
                Vms__Attachment *outcome, struct vms_error *err);
/* A keeper gives its socket's name, and ends no other's recording. Anyone else gives 0. */
bool vms_detach(const struct vms_task_setting *setting, Vms__Process *process, uint64_t keeper,
                Vms__Attachment *outcome, struct vms_error *err);

static inline void vms_process_set_recording(Vms__Process *process, enum vms_recording_kind kind)
{
    VMS_SET(process, recorded, kind != VMS_NOT_RECORDED);
    VMS_SET(process, attached, kind == VMS_RECORDED_SINCE_ATTACH);
}
