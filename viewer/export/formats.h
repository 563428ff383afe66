#pragma once

#include "viewer/export/exporter.h"

/* In the order of the help. It ends with NULL. */
extern const struct vms_exporter *const vms_exporters[];
