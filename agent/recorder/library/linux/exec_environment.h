/* The recorder's place in the environment of a program that is about to be executed. None of it allocates. */
#pragma once

#include <stddef.h>

#include "agent/recorder/abi/obstacle.h"

/* The last value that an environment gives to a name, which ends with '='; or NULL. `environment` may be NULL. */
const char *vms_environment_value(char *const *environment, const char *name);
/* The library's entry in LD_PRELOAD, which has *length bytes; or NULL. */
const char *vms_environment_library(char *const *environment, size_t *length);

/* The entries, and the bytes of text, that a copy without the library needs at most. */
size_t vms_environment_entries(char *const *environment);
size_t vms_environment_text_size(char *const *environment);
/* Makes that copy, which may also replace the original entry by entry. If LD_PRELOAD has nothing else, the obstacle
 * takes its place. */
void vms_environment_drop_library(char *const *environment, enum vms_obstacle obstacle, char **copy, char *text);
