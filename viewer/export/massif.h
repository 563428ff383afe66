/* Snapshots as a massif file. */
#pragma once

#include "viewer/export/output.h"
#include "viewer/model/model.h"

/* Start it with only `out` set. */
struct vms_massif_writer {
    struct vms_export_output *out;
    uint64_t snapshots, first_ns, last_time;
    enum { VMS_CLOCK_COUNT, VMS_CLOCK_WALL, VMS_CLOCK_PROFILE } clock;
};

/* The snapshot's heap must be known. The first also gives the file's header. */
bool vms_massif_write(struct vms_massif_writer *writer, const struct vms_model *model, bool is_peak,
                      struct vms_error *err);
