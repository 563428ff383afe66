/* Recorded programs with other allocators, and their tables. */
#pragma once

#include "agent/sources/recorder/view.h"
#include "tests/support/recording.h"

#define JEMALLOC "libjemalloc.so.2"
/* Its name has the major version, which differs between systems. */
#define MIMALLOC (vms_test_has_library("libmimalloc.so.3") ? "libmimalloc.so.3" : "libmimalloc.so.2")

bool vms_test_has_library(const char *name);
/* As RECORD. `allocator` is "" for glibc's, and `argument` may be NULL. */
struct vms_test_process *vms_test_record_with(const char *allocator, const char *program, const char *argument);

uint64_t vms_test_endpoint(pid_t pid);
/* Measured, and writable. */
struct vms_table_view vms_test_view(pid_t pid);
