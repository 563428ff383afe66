#include "viewer/export/formats.h"

extern const struct vms_exporter vms_pprof_exporter, vms_massif_exporter, vms_folded_exporter, vms_sqlite_exporter,
    vms_contents_exporter;

const struct vms_exporter *const vms_exporters[] = {
    &vms_pprof_exporter, &vms_massif_exporter, &vms_folded_exporter, &vms_sqlite_exporter, &vms_contents_exporter, NULL,
};
