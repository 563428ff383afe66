/* Whether the dynamic loader can load the library into a program. The library's exec hooks use this too, so it makes
 * only direct system calls, never allocates or locks, and may change errno. */
#pragma once

#include <stdbool.h>

#include "agent/recorder/abi/obstacle.h"

#define VMS_RECORDER_LIBRARY "libvmsnap-recorder.so"

enum { VMS_LONGEST_INTERPRETER = 256 };

struct vms_executable {
    enum vms_obstacle obstacle;
    bool is_loader; /* the dynamic loader itself, which runs the program that its arguments name */
    char interpreter[VMS_LONGEST_INTERPRETER]; /* for a script, what the obstacle is in; else empty */
};

/* Whether it is a file that we may execute. `folder` and `path` are as for execveat: an empty path means `folder`. */
bool vms_executable_exists(int folder, const char *path);
/* What cannot be read has no obstacle, and is left for exec to judge. */
struct vms_executable vms_executable_examine(int folder, const char *path);
/* For a command line of the loader: the obstacle in the program that it runs, which is left in *program. If it runs
 * none, that is VMS_OBSTACLE_NOT_RUN. */
enum vms_obstacle vms_executable_examine_loaded(int folder, const char *const *argv, const char **program);
/* Whether a library's name, or a list of them, has a runtime that must be the first to define malloc. */
bool vms_names_sanitizer(const char *libraries);
