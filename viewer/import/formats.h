/* The file formats that a SNAP may have. */
#pragma once

#include "viewer/import/series.h"

/* The descriptor is a regular file's, and is borrowed. Its offset may be anywhere, and may be moved. */
struct vms_format {
    const char *description; /* as in "it is not ..." */
    bool is_text;            /* and so has a limit on its size */
    bool (*recognises)(int fd);
    /* Sets the series' source, state and points. */
    bool (*open)(struct vms_series *series, int fd, struct vms_error *err);
};

extern const struct vms_format vms_vmsnap_format, vms_massif_format, vms_apple_format;

/* Opens the file or pipe that the series' word names, by its content. */
bool vms_formats_open(struct vms_series *series, struct vms_error *err);
