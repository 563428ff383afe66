/* One look at the regions and images of a process under Valgrind, through the embedded agent. */
#pragma once

#include "viewer/remote/remote.h"
#include "viewer/trace/code_names.h"

struct vms_trace_layout {
    struct vms_sink sink;
    struct vms_model model;
    struct vms_code_names *names;
    bool found_new_code;
};

/* Gives `names` the images. Release the layout, which may be zeroed, even if this fails. It fails with VMS_ERR_GONE if
 * the process has ended or has left Valgrind. */
bool vms_trace_layout_read(struct vms_trace_layout *layout, struct vms_remote *agent, pid_t pid,
                           struct vms_code_names *names, struct vms_error *err);
void vms_trace_layout_deinit(struct vms_trace_layout *layout);

/* Valgrind makes the program's heap and stack itself, so the system does not know them for that. 0 if unknown. */
struct vms_landmarks {
    uint64_t heap, stack;
};

/* Tells the state of the program's regions, without Valgrind's own. */
void vms_trace_layout_apply(const struct vms_trace_layout *layout, struct vms_landmarks landmarks,
                            struct vms_access_state *state);
