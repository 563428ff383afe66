#pragma once

#include <stdint.h>

/* Maps the start of each part of a table of this size, for vms_os_commit to extend. NULL on failure. */
void *vms_space_map_table(int fd, uint64_t size);
