/* The thread that traces a process. It answers the process's events at any time, and when it exits the kernel lets go
 * of every thread without waking those that sleep, which no ptrace request can do.
 *
 * Threads are seized, never sent SIGSTOP: a ptrace stop ends with its tracer, so nothing stays stopped if we die. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "agent/platform/linux/stops/interruption.h"
#include "agent/platform/threads.h"

struct vms_traced {
    pid_t id;
    bool wanted;      /* we hold it at its next stop */
    bool interrupted; /* that stop is on its way */
    bool held, job_stopped;
    bool has_registers; /* while it is held */
    struct vms_registers registers;
    struct vms_sleep sleep;
    struct vms_interruption interruption;
    struct vms_sleep counted; /* in which it is known to have the stack that was last read */
};

struct vms_tracer;
typedef bool vms_tracer_job(struct vms_tracer *tracer, void *argument);

struct vms_tracer {
    /* Holding the lock, another thread may use these too. */
    struct vms_repair_context repairs;
    VMS_VEC(struct vms_traced) all;
    bool wants_all;
    pthread_mutex_t lock;
    pthread_cond_t changed; /* a job is done, or no thread is left */

    struct vms_map numbers; /* from an id to its index plus 1 */
    pthread_t thread;
    pid_t id;
    sigset_t former_mask;
    vms_tracer_job *job;
    void *argument;
    bool result, ends;
};

/* Seizes every thread, and stops none. */
bool vms_tracer_start(struct vms_tracer *tracer, struct vms_target *target, const struct vms_code_layout *code,
                      struct vms_error *err);
/* Resumes what is held. When it returns, the process is no longer traced. */
void vms_tracer_end(struct vms_tracer *tracer);
/* Runs the job in the tracer's thread. A signal that would end our process waits until it is done, so that no thread is
 * left interrupted and not yet repaired. */
bool vms_tracer_run(struct vms_tracer *tracer, vms_tracer_job *job, void *argument);

/* The pointer lasts until the next event. */
struct vms_traced *vms_tracer_find(struct vms_tracer *tracer, uint64_t id);

/* The rest is for jobs. */

/* Asks the thread to stop. False, with nothing done, if that would change the result of the call in which it sleeps. */
bool vms_tracer_interrupt(struct vms_tracer *tracer, struct vms_traced *thread);
void vms_tracer_resume(struct vms_tracer *tracer, struct vms_traced *thread);
/* Handles the events that have come, or else waits a little for one. False at the deadline. */
bool vms_tracer_attend(struct vms_tracer *tracer, uint64_t deadline_ns);
