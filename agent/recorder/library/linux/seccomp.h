/* How the library learns of the process's seccomp filters. */
#pragma once

#include "agent/recorder/library/linux/filters.h"

/* Filters from before the exec cannot be read. Unless they were all tried beforehand, no call is made from now on. */
void vms_seccomp_prepare(void);

/* Brackets the program's call that installs a filter. `program` is its struct sock_fprog, unless `strict`. */
struct vms_filter *vms_seccomp_expect(bool strict, const void *program);
void vms_seccomp_settle(struct vms_filter *filter, bool installed);
