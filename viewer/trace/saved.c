#include "viewer/trace/saved.h"

bool vms_series_is_trace(struct vms_series *series)
{
    struct vms_error ignored = {0};
    const Vms__Summary *summary = vms_series_summary(series, series->first, &ignored);
    return summary && vms_header_is_trace(summary->header);
}

bool vms_trace_load(struct vms_series *series, struct vms_access_steps *steps, struct vms_access_state *state,
                    struct vms_error *err)
{
    VMS_SCOPED(vms_access_reader_deinit) struct vms_access_reader reader;
    struct vms_sink *sink = vms_access_reader_init(&reader, steps, state);
    for (size_t i = 0; i < series->end; i++)
        if (!vms_series_read(series, i, VMS_PART_BIT(VMS_PART_ACCESSES), sink, err))
            return false;
    return true;
}
