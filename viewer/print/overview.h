/* A snapshot as a whole: one screen for people, one row for programs. */
#pragma once

#include <jansson.h>

#include "viewer/model/call_site.h"

/* Where a snapshot is. Any member may be NULL. */
struct vms_whereabouts {
    const char *ref; /* a SNAP that means it */
    const char *agent;
};

/* Answers "where is the memory?". */
void vms_print_overview(const struct vms_model *model, struct vms_whereabouts where, struct vms_wrappers *wrappers);
/* The caller prints or releases the row. */
json_t *vms_overview_json(const Vms__Summary *summary, struct vms_whereabouts where);

/* Appends "redis-server", or "Safari +3" for several processes. */
void vms_summary_program(const Vms__Summary *summary, struct vms_buffer *out);
