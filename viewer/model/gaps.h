/* What each "missing" entry means for the figures that a budget can be set on. */
#pragma once

#include <stdbool.h>

#include "snapshot.pb-c.h"

enum vms_metric { VMS_METRIC_HEAP, VMS_METRIC_FOOTPRINT, VMS_METRIC_PEAK, VMS_METRIC_LOST, VMS_METRIC_COUNT };

enum vms_gap_effect {
    VMS_GAP_HARMLESS,
    VMS_GAP_ROUNDED,
    VMS_GAP_TOO_HIGH, /* the figure is an upper bound */
    VMS_GAP_TOO_LOW,  /* the figure is a lower bound */
    VMS_GAP_UNKNOWN,  /* the figure says nothing */
};

/* `source` is that of the process's heap, or NULL. An entry that is not listed makes every figure too low. */
enum vms_gap_effect vms_gap_effect(const Vms__Missing *missing, const char *source, enum vms_metric metric);
bool vms_gap_is_listed(const char *what);
