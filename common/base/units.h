/* Sizes, durations and times, as people type and read them. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

/* A size, count or time that is not known. It is also the protobuf default of such fields. */
#define VMS_UNKNOWN UINT64_MAX

#define VMS_MILLISECOND UINT64_C(1000000)
#define VMS_SECOND UINT64_C(1000000000)

/* Unknown if either is, or if the sum overflows. */
uint64_t vms_add(uint64_t a, uint64_t b);
/* Unknown only if both are, or if the sum overflows. */
uint64_t vms_add_known(uint64_t a, uint64_t b);

/* "512", "64K", "1.5MiB", "2gb": all binary. Failure is a usage error. */
bool vms_parse_size(const char *text, uint64_t *bytes, struct vms_error *err);
/* "500ms", "2s", "5m", "12h", "30d". */
bool vms_parse_duration(const char *text, uint64_t *ns, struct vms_error *err);

/* Returned by value, so `vms_size_label(n).text` lasts to the end of its statement. Unknown is "?". */
struct vms_label {
    char text[40];
};

struct vms_label vms_size_label(uint64_t bytes);  /* "1.5 MiB" */
struct vms_label vms_count_label(uint64_t count); /* "12,345" */
struct vms_label vms_duration_label(uint64_t ns); /* "2.5s" */
struct vms_label vms_time_label(uint64_t ns);     /* RFC 3339 in UTC, with milliseconds */

uint64_t vms_wall_clock_ns(void);
uint64_t vms_monotonic_ns(void);
/* Of the calling thread. */
uint64_t vms_cpu_time_ns(void);
void vms_sleep_ns(uint64_t ns);
