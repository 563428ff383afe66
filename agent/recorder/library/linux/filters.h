/* The process's seccomp filters. The library keeps a copy of each that the program installs, and makes no call for
 * which one would kill, trap or report it, or fake the result. A filter of one thread counts for all. */
#pragma once

#include <stdbool.h>

#include "agent/recorder/abi/linux/calls.h"

struct sock_fprog;

/* Puts a copy of a readable program in force. NULL stands for a filter that cannot be read, and forbids every call. */
struct vms_filter *vms_filters_add(const struct sock_fprog *program);
void vms_filters_remove(struct vms_filter *filter);

/* If it is true, vms_filters_end_call must follow the call. */
bool vms_filters_begin_call(const struct vms_call *call);
void vms_filters_end_call(void);
bool vms_filters_have_calls_under_way(void);
/* For calls that go through the C library. These make none themselves. */
bool vms_filters_allow_keeper_calls(void);
bool vms_filters_allow_everything(void);

/* Forgets the calls of the threads that a child of fork has lost. */
void vms_filters_forked(void);
