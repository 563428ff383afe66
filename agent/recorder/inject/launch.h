/* Starting a program under the recorder. The steps are separate, so that a caller can fork between them. */
#pragma once

#include "agent/recorder/abi/obstacle.h"
#include "agent/recorder/abi/socket.h"
#include "common/base/error.h"
#include "common/base/vec.h"

struct vms_launch {
    char *path;
    VMS_VEC(const char *) argv; /* ends with NULL */
    bool follow_exec;           /* see vms_recorder_preload */
    struct vms_error doubt;     /* has a message if the recorder may not work in this program */
    enum vms_obstacle obstacle; /* if it has one and is not refused, it runs without the recorder */
    bool is_binary;             /* it is no script, even if the system does not know its format */
    int shell_status;           /* after a failure that a shell would have had too: 126 or 127 */
};

/* Fails in a build that has no recorder. */
bool vms_launch_check_build(struct vms_error *err);
/* Finds the program, which is the first word, as a shell would or inside an app's bundle, and checks that it can be
 * recorded. Borrows the words. */
bool vms_launch_init(struct vms_launch *launch, const char *const *words, size_t count, struct vms_error *err);
void vms_launch_deinit(struct vms_launch *launch);
/* Becomes the program, so it returns only on failure. A keeper must have been started, unless it has an obstacle. */
bool vms_launch_exec(struct vms_launch *launch, struct vms_error *err);

/* linux/ and darwin/ implement the rest. */

/* Leaves *executable NULL unless the path is an app's bundle, and fails if that has no program. The caller frees it. */
bool vms_launch_look_in_bundle(const char *path, char **executable, struct vms_error *err);
/* Fails if the program must be refused, and leaves the reason in `doubt`. */
bool vms_launch_check_program(struct vms_launch *launch);
/* Sets the environment so that programs executed from now on load the library. Where a library that cannot load
 * ends a program, it is handed on to the programs that those spawn only with `follow_exec`. */
bool vms_recorder_preload(bool follow_exec, struct vms_error *err);
/* Whether the program in that file can be given the library. */
enum vms_load_verdict vms_recorder_judge(int program);
