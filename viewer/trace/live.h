/* A program that is being traced. A thread of its own reads Valgrind's log into an access state, at which a front end
 * looks whenever it draws. One thread at a time may call these. */
#pragma once

#include "viewer/analysis/space/access_steps.h"

struct vms_trace;

struct vms_trace_settings {
    const char *const *argv; /* ends with NULL, and outlives the trace */
    int fds[3];              /* the program's input, output and errors, or VMS_SPAWN_NULL; it cannot read a terminal */
    bool keeps_steps;        /* for vms_trace_write */
};

/* Returns once the program has made its first access, or with NULL. */
struct vms_trace *vms_trace_start(const struct vms_trace_settings *settings, struct vms_error *err);
/* Ends the program if it still runs. */
void vms_trace_destroy(struct vms_trace *trace);
VMS_DEFINE_RELEASE(vms_trace)

struct vms_trace_status {
    const char *program;
    uint64_t pid;
    bool is_paused, has_ended, was_stopped;
    int exit_status; /* once it has ended, as a shell would give it */
};

/* None of these waits for the program, for Valgrind or for a file. */
struct vms_trace_status vms_trace_status(struct vms_trace *trace);
/* The state stands still until it is unlocked, and the program soon does too. Call nothing else here in between. */
const struct vms_access_state *vms_trace_lock(struct vms_trace *trace);
void vms_trace_unlock(struct vms_trace *trace);
void vms_trace_pause(struct vms_trace *trace, bool paused);
/* Sends the program SIGTERM, and SIGKILL two seconds later. */
void vms_trace_stop(struct vms_trace *trace);

/* Waits until the program has ended. What follows needs that. */
void vms_trace_wait(struct vms_trace *trace);
/* The process, and what its trace lacks. */
const struct vms_trace_subject *vms_trace_subject(const struct vms_trace *trace);
/* What Valgrind had to say, such as why the program crashed: untrusted lines, or "". */
const char *vms_trace_messages(struct vms_trace *trace);
const struct vms_access_steps *vms_trace_steps(const struct vms_trace *trace);
bool vms_trace_write(const struct vms_trace *trace, struct vms_sink *out, struct vms_error *err);
