/* Reading from a child that may hang. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* As read, but -1 at that time of vms_monotonic_ns. */
ssize_t vms_read_before(int fd, void *data, size_t size, uint64_t deadline_ns);
