#include "agent/platform/linux/stops/control.h"

#include <string.h>

#include "agent/platform/linux/stops/tracee.h"
#include "agent/platform/linux/stops/tracer.h"
#include "common/base/thread.h"

#define LONGEST_STOP_OF_ONE (100 * VMS_MILLISECOND)
#define LONGEST_STOP_OF_ALL (2 * VMS_SECOND)

struct vms_thread_control {
    struct vms_tracer tracer;
    struct vms_target *target;
};

static void unlock(struct vms_tracer **tracer)
{
    pthread_mutex_unlock(&(*tracer)->lock);
}

static struct vms_tracer *lock(struct vms_thread_control *control)
{
    pthread_mutex_lock(&control->tracer.lock);
    return &control->tracer;
}

#define LOCKED VMS_SCOPED(unlock)

static void list_threads(struct vms_thread_control *control, struct vms_buffer *ids)
{
    LOCKED struct vms_tracer *tracer = lock(control);
    VMS_EACH(thread, &tracer->all)
        vms_buffer_append(ids, &(uint64_t){(uint64_t)thread->id}, sizeof(uint64_t));
}

static struct vms_traced *await_stop(struct vms_tracer *tracer, uint64_t id, uint64_t deadline)
{
    struct vms_traced *thread = vms_tracer_find(tracer, id);
    for (bool in_time = true; in_time && thread && !thread->held; thread = vms_tracer_find(tracer, id))
        in_time = vms_tracer_attend(tracer, deadline);
    return thread;
}

static bool stop_one(struct vms_tracer *tracer, void *argument)
{
    uint64_t id = *(uint64_t *)argument;
    struct vms_traced *thread = vms_tracer_find(tracer, id);
    if (!thread)
        return false;
    /* One that did not answer the last time is not waited for again. */
    uint64_t deadline = thread->interrupted ? 0 : vms_monotonic_ns() + LONGEST_STOP_OF_ONE;
    if (!vms_tracer_interrupt(tracer, thread))
        return false;
    thread = await_stop(tracer, id, deadline);
    /* On a busy machine it may only be waiting for a CPU, which it needs even to stop. */
    if (deadline && thread && !thread->held &&
        vms_thread_status(&tracer->repairs.target->live->proc, thread->id).state != 'D')
        thread = await_stop(tracer, id, deadline + LONGEST_STOP_OF_ALL);
    if (thread)
        thread->wanted = thread->held;
    return thread && thread->held;
}

static bool resume_one(struct vms_tracer *tracer, void *id)
{
    struct vms_traced *thread = vms_tracer_find(tracer, *(uint64_t *)id);
    if (thread && thread->held)
        vms_tracer_resume(tracer, thread);
    return true;
}

static bool resume_all(struct vms_tracer *tracer, void *unused)
{
    (void)unused;
    tracer->wants_all = false;
    VMS_EACH(thread, &tracer->all) {
        thread->wanted = false;
        if (thread->held)
            vms_tracer_resume(tracer, thread);
    }
    return true;
}

static const struct vms_traced *first_running(const struct vms_tracer *tracer)
{
    VMS_EACH(thread, &tracer->all) {
        if (!thread->held)
            return thread;
    }
    return NULL;
}

/* Each stop is repaired as soon as it comes, not after the last thread has been asked. Returns a thread that must be
 * left asleep, or 0. */
static pid_t interrupt_all(struct vms_tracer *tracer)
{
    VMS_AUTO_VEC vms_pids ids = {0};
    VMS_EACH(thread, &tracer->all)
        vms_vec_push(&ids, thread->id);
    VMS_EACH(id, &ids) {
        struct vms_traced *thread = vms_tracer_find(tracer, (uint64_t)*id);
        if (thread && !vms_tracer_interrupt(tracer, thread))
            return *id;
        vms_tracer_attend(tracer, 0);
    }
    return 0;
}

static bool stop_all(struct vms_tracer *tracer, void *err)
{
    const struct vms_proc *proc = &tracer->repairs.target->live->proc;
    tracer->wants_all = true;
    pid_t sleeper = interrupt_all(tracer);
    uint64_t deadline = vms_monotonic_ns() + LONGEST_STOP_OF_ALL;
    while (!sleeper && first_running(tracer) && vms_tracer_attend(tracer, deadline)) {
    }
    const struct vms_traced *late = first_running(tracer);
    if (!late)
        return tracer->all.count || vms_proc_fail_gone(proc, err);
    if (sleeper)
        vms_fail(err, VMS_ERR_BUSY, "try again when that call has returned",
                 "thread %d of process %d is in a system call whose result a stop would change", sleeper, proc->pid);
    else
        vms_fail(err, VMS_ERR_TIMED_OUT, "it may be waiting for a disk, or for a child of vfork; try again",
                 "thread %d of process %d did not stop within %s", late->id, proc->pid,
                 vms_duration_label(LONGEST_STOP_OF_ALL).text);
    resume_all(tracer, NULL);
    return false;
}

static bool read_registers(struct vms_thread_control *control, uint64_t id, struct vms_registers *registers)
{
    LOCKED struct vms_tracer *tracer = lock(control);
    struct vms_traced *thread = vms_tracer_find(tracer, id);
    if (!thread || !thread->held || !thread->has_registers)
        return false;
    *registers = thread->registers;
    /* Going back into the call will be one more sleep. */
    if (thread->interruption.waits && !tracer->wants_all)
        thread->counted =
            (struct vms_sleep){.is_asleep = true,
                               .sleeps = vms_thread_status(&control->target->live->proc, thread->id).sleeps + 1,
                               .call = thread->interruption.next};
    return true;
}

static bool read_kept_values(struct vms_tracer *tracer, void *values)
{
    VMS_EACH(thread, &tracer->all) {
        vms_tracee_signal_values(thread->id, false, values);
        if (thread == tracer->all.items)
            vms_tracee_signal_values(thread->id, true, values);
        vms_tracee_vector_registers(thread->id, thread->registers.waits, values);
    }
    return true;
}

static bool read_sleeping_registers(struct vms_thread_control *control, uint64_t id, struct vms_registers *registers)
{
    LOCKED struct vms_tracer *tracer = lock(control);
    struct vms_traced *thread = vms_tracer_find(tracer, id);
    if (!thread || thread->held || thread->interrupted)
        return false;
    thread->counted = thread->sleep = vms_sleep_of(&tracer->repairs, thread->id);
    if (!thread->sleep.has_call)
        return false;
    *registers = (struct vms_registers){.waits = true};
    for (size_t i = 0; i < VMS_MOST_REGISTERS; i++)
        registers->general[i] = VMS_UNKNOWN_REGISTER;
    vms_registers_set_call(registers, &thread->sleep.call);
    return true;
}

static bool still_waits(struct vms_thread_control *control, uint64_t id)
{
    LOCKED struct vms_tracer *tracer = lock(control);
    struct vms_traced *thread = vms_tracer_find(tracer, id);
    if (!thread || !thread->counted.is_asleep)
        return false;
    struct vms_thread_status status = vms_thread_status(&control->target->live->proc, thread->id);
    if (status.state != 'S' || status.sleeps != thread->counted.sleeps)
        return false;
    if (thread->sleep.sleeps != status.sleeps)
        thread->sleep = vms_sleep_of(&tracer->repairs, thread->id);
    const struct vms_call *call = &thread->sleep.call;
    return thread->sleep.has_call && call->sp == thread->counted.call.sp && call->pc == thread->counted.call.pc;
}

/* It takes the lock for one thread at a time, so that the tracer can pass signals on meanwhile. */
static void list_waiting(struct vms_thread_control *control, struct vms_buffer *waiting)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer all = {0};
    list_threads(control, &all);
    for (uint64_t id, at = 0; at < all.size; at += sizeof id) {
        memcpy(&id, all.data + at, sizeof id);
        if (still_waits(control, id))
            vms_buffer_append(waiting, &id, sizeof id);
    }
}

static void wait_until(struct vms_thread_control *control, uint64_t deadline_ns)
{
    LOCKED struct vms_tracer *tracer = lock(control);
    for (uint64_t now; tracer->all.count && (now = vms_monotonic_ns()) < deadline_ns;)
        vms_condition_wait(&tracer->changed, &tracer->lock, VMS_MIN(deadline_ns - now, VMS_SECOND));
}

static bool attach(struct vms_thread_control **out, const struct vms_proc *proc, const struct vms_code_layout *code,
                   struct vms_error *err)
{
    Vms__Process process = VMS__PROCESS__INIT;
    VMS_SET(&process, pid, (uint64_t)proc->pid);
    VMS_SET_KNOWN(&process, start_id, vms_proc_start_id(proc, vms_boot_id()));
    struct vms_thread_control *control = vms_alloc(1, sizeof *control);
    if (vms_target_open(&process, &control->target, err) &&
        vms_tracer_start(&control->tracer, control->target, code, err)) {
        *out = control;
        return true;
    }
    vms_target_destroy(control->target);
    free(control);
    return false;
}

void vms_thread_control_release(struct vms_thread_control **control)
{
    if (!*control)
        return;
    vms_tracer_end(&(*control)->tracer);
    vms_target_destroy((*control)->target);
    free(*control);
    *control = NULL;
}

struct borrow_job {
    const struct vms_borrow_request *request;
    struct vms_borrowing *borrowing;
};

static bool borrow(struct vms_tracer *tracer, void *argument)
{
    const struct borrow_job *job = argument;
    return vms_borrow_thread(tracer, (pid_t)job->request->thread, &job->request->entries, job->borrowing);
}

bool vms_thread_control_borrow(struct vms_thread_control *control, const struct vms_borrow_request *request,
                               struct vms_borrowing *borrowing)
{
    return vms_tracer_run(&control->tracer, borrow, &(struct borrow_job){request, borrowing});
}

static bool perform(struct vms_thread_control *control, const struct vms_threads_request *request,
                    struct vms_buffer *answer, struct vms_error *err)
{
    uint64_t id = request->value;
    switch (request->verb) {
    case VMS_THREADS_LIST:
        list_threads(control, answer);
        return true;
    case VMS_THREADS_STOP:
        return vms_tracer_run(&control->tracer, stop_one, &id);
    case VMS_THREADS_RESUME:
        return vms_tracer_run(&control->tracer, resume_one, &id);
    case VMS_THREADS_STOP_ALL:
        return vms_tracer_run(&control->tracer, stop_all, err);
    case VMS_THREADS_RESUME_ALL:
        return vms_tracer_run(&control->tracer, resume_all, NULL);
    case VMS_THREADS_KEPT_VALUES:
        return vms_tracer_run(&control->tracer, read_kept_values, answer);
    case VMS_THREADS_STILL_WAITS:
        return still_waits(control, id);
    case VMS_THREADS_LIST_WAITING:
        list_waiting(control, answer);
        return true;
    case VMS_THREADS_WAIT_UNTIL:
        wait_until(control, request->value);
        return true;
    default:
        break;
    }
    struct vms_registers registers = {0};
    bool was_read = request->verb == VMS_THREADS_REGISTERS ? read_registers(control, id, &registers)
                                                           : read_sleeping_registers(control, id, &registers);
    if (was_read)
        vms_buffer_append(answer, &registers, sizeof registers);
    return was_read;
}

bool vms_thread_control(struct vms_thread_control **control, const struct vms_proc *proc,
                        const struct vms_threads_request *request, struct vms_buffer *answer)
{
    struct vms_error err = {0};
    if (request->verb == VMS_THREADS_ATTACH || request->verb == VMS_THREADS_DETACH)
        vms_thread_control_release(control);
    bool done = request->verb == VMS_THREADS_ATTACH ? attach(control, proc, &request->code, &err)
                                                    : *control && perform(*control, request, answer, &err);
    if (!done && err.code)
        vms_buffer_append(answer, &err, sizeof err);
    return done;
}
