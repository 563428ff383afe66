/* One SNAP, as a tab of the report. */
#pragma once

#include "viewer/import/series.h"
#include "viewer/model/call_site.h"

typedef VMS_VEC(char *) vms_report_notes;

/* Zeroed is empty. */
struct vms_report_tab {
    struct vms_buffer html;
    size_t snapshots;
    vms_report_notes notes; /* what was merged or left out; the page shows them too */
};

/* Gives up detail until the tab takes no more than `most_bytes`, and fails if it cannot. */
bool vms_report_tab_build(struct vms_report_tab *tab, struct vms_series *series, struct vms_wrappers *wrappers,
                          uint64_t most_bytes, struct vms_error *err);
void vms_report_tab_deinit(struct vms_report_tab *tab);
