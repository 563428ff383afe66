/* The process's seccomp filters. The library keeps a copy of each that the program installs, and makes no call for
 * which one would kill, trap or report it, or fake the result. A filter of one thread counts for all. */
#pragma once

#include <stdbool.h>

#include "agent/recorder/abi/linux/calls.h"

/* Filters from before the exec cannot be read. Unless they were all tried beforehand, no call is made from now on. */
void vms_filters_prepare(void);

/* If it is true, vms_filters_end_call must follow the call. */
bool vms_filters_begin_call(const struct vms_call *call);
void vms_filters_end_call(void);
/* For calls that go through the C library. These make none themselves. */
bool vms_filters_allow_keeper_calls(void);
bool vms_filters_allow_everything(void);

/* Brackets the program's call that installs a filter. `program` is its struct sock_fprog, unless `strict`. */
struct vms_filter *vms_filters_expect(bool strict, const void *program);
void vms_filters_settle(struct vms_filter *filter, bool installed);
/* Forgets the calls of the threads that a child of fork has lost. */
void vms_filters_forked(void);
