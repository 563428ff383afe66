/* The .memgraph files of Xcode and `leaks --outputGraph`. Their format is private, so only Apple's tools read one. */
#pragma once

#include "common/base/error.h"

/* A current one has a mark of its own. An older one is a property list, which only its name tells from others. */
bool vms_memgraph_recognise(int fd, const char *path);
/* Says what to do with it on a Mac. */
bool vms_memgraph_fail_without_mac(const char *path, struct vms_error *err);
