/* Tells what a process does for its program, from the name and arguments that browsers and servers give theirs. */
#pragma once

#include <stddef.h>

/* One of a fixed set of texts, such as "renderer" or "worker", so it never quotes a title. NULL if none is known. */
const char *vms_role_of(const char *program, const char *const *argv, size_t count);
