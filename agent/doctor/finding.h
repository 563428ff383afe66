/* What one check found, and the report that prints it. */
#pragma once

#include <stdio.h>

#include "common/base/units.h"

enum vms_verdict {
    VMS_WORKS,
    VMS_LIMITED, /* it does not work here, and need not */
    VMS_BROKEN,
};

/* Holds no pointer, so that it can be sent from a child. */
struct vms_finding {
    enum vms_verdict verdict;
    struct vms_error text; /* the hint is the hint */
    uint64_t figure;       /* one on which sources of a kind should agree, or VMS_UNKNOWN */
};

struct vms_finding vms_finding(enum vms_verdict verdict, const char *hint, const char *format, ...) VMS_PRINTF(3);
struct vms_finding vms_finding_from(enum vms_verdict verdict, const struct vms_error *why);

struct vms_report {
    FILE *out, *copy; /* the second is optional */
    size_t checks, broken;
};

void vms_report_add(struct vms_report *report, const char *subject, struct vms_finding finding);

/* The hint for a wrong answer from our own code. */
#define VMS_HINT_OUR_FAULT \
    "this is a fault in vmsnap: report it with the folder that `vmagent doctor --save DIR` writes"
