/* Finds the script in an interpreter's arguments. After `#!/usr/bin/env`, nothing else has the script's name, since env
 * executes the interpreter. No file is opened: a path from another process may lead to a mount that hangs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool vms_is_interpreter(const char *program);
/* The last part of the script's path, within `argv`. NULL if the program is no interpreter or runs no file. */
const char *vms_script_name(const char *program, const char *const *argv, size_t count);
