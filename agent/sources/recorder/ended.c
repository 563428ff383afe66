#include "agent/sources/recorder/ended.h"

#include <unistd.h>

#include "agent/capture/state.h"
#include "agent/sources/recorder/source.h"

bool vms_open_symbol_cache(struct vms_target **target, struct vms_error *err)
{
    Vms__Process self = VMS__PROCESS__INIT;
    VMS_SET(&self, pid, (uint64_t)getpid());
    return vms_target_open(&self, target, err);
}

bool vms_capture_last_heap(const Vms__Process *process, int table, struct vms_target *symbol_cache,
                           struct vms_builder *builder, struct vms_error *err)
{
    vms_builder_process(builder, process);
    vms_builder_missing(builder, "regions", "the process had ended, and only its recorded heap was left",
                        "take a snapshot while it runs, or let it call vmsnap_take_named_snapshot");

    VMS_SCOPED(vms_capture_state_deinit) struct vms_capture_state state = {0};
    struct vms_capture capture = {.target = symbol_cache, .process = process, .builder = builder, .state = &state};
    if (vms_recorder_source.capture(&capture, &(struct vms_recording){.table = table}, err) != VMS_CAPTURED)
        return false;
    vms_capture_report_symbols(&capture);
    return vms_builder_check(builder, err);
}
