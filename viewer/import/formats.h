/* The file formats that a SNAP may have. */
#pragma once

#include "viewer/import/series.h"

struct vms_format {
    const char *description; /* as in "it is not ..." */
    /* Gets the file's first bytes, of which there is at least one. */
    bool (*recognises)(const void *start, size_t size);
    /* Sets the series' source, state and points. The descriptor is borrowed. */
    bool (*open)(struct vms_series *series, int fd, struct vms_error *err);
};

extern const struct vms_format vms_vmsnap_format;

/* Opens the file that the series' word names, by its content. */
bool vms_formats_open(struct vms_series *series, struct vms_error *err);
