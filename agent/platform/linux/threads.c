/* stops/ has the tracer, and what keeps a stop from changing a thread's system call. */
#include "agent/platform/threads.h"

#include <elf.h>

#include "agent/platform/linux/stops/tracee.h"
#include "agent/platform/linux/stops/tracer.h"
#include "common/base/file.h"
#include "common/base/thread.h"

#define LONGEST_STOP_OF_ONE (100 * VMS_MILLISECOND)
#define LONGEST_STOP_OF_ALL (2 * VMS_SECOND)

struct vms_threads {
    struct vms_tracer tracer;
    struct vms_target *target;
    struct vms_buffer name;
};

static void unlock(struct vms_tracer **tracer)
{
    pthread_mutex_unlock(&(*tracer)->lock);
}

static struct vms_tracer *lock(struct vms_threads *threads)
{
    pthread_mutex_lock(&threads->tracer.lock);
    return &threads->tracer;
}

#define LOCKED VMS_SCOPED(unlock)

static bool is_32_bit(const struct vms_target *target)
{
    char class;
    return vms_read_at(target->live->executable, &class, 1, EI_CLASS) == 1 && class == ELFCLASS32;
}

bool vms_threads_attach(struct vms_target *target, struct vms_threads **out, struct vms_error *err)
{
    if (is_32_bit(target))
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "run a 64-bit build of it",
                        "process %d is a 32-bit program, whose threads cannot be read", target->pid);
    /* Stacks are unwound with the images' files, some of which only root can open. */
    if (target->live->maps >= 0 && !target->live->modules_are_fresh && !vms_target_scan_modules(target, err))
        return false;
    struct vms_threads *threads = vms_alloc(1, sizeof *threads);
    threads->target = target;
    if (!vms_tracer_start(&threads->tracer, target, err)) {
        free(threads);
        return false;
    }
    *out = threads;
    return true;
}

void vms_threads_destroy(struct vms_threads *threads)
{
    if (!threads)
        return;
    vms_tracer_end(&threads->tracer);
    vms_buffer_deinit(&threads->name);
    free(threads);
}

void vms_threads_list(struct vms_threads *threads, vms_thread_ids *ids)
{
    LOCKED struct vms_tracer *tracer = lock(threads);
    ids->count = 0;
    VMS_EACH(thread, &tracer->all)
        vms_vec_push(ids, (uint64_t)thread->id);
}

const char *vms_threads_name(struct vms_threads *threads, uint64_t id)
{
    return vms_proc_thread_name(&threads->target->live->proc, (pid_t)id, &threads->name);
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
        vms_thread_status(&tracer->mender.target->live->proc, thread->id).state != 'D')
        thread = await_stop(tracer, id, deadline + LONGEST_STOP_OF_ALL);
    if (thread)
        thread->wanted = thread->held;
    return thread && thread->held;
}

bool vms_threads_stop(struct vms_threads *threads, uint64_t id)
{
    return vms_tracer_run(&threads->tracer, stop_one, &id);
}

static bool resume_one(struct vms_tracer *tracer, void *id)
{
    struct vms_traced *thread = vms_tracer_find(tracer, *(uint64_t *)id);
    if (thread && thread->held)
        vms_tracer_resume(tracer, thread);
    return true;
}

void vms_threads_resume(struct vms_threads *threads, uint64_t id)
{
    vms_tracer_run(&threads->tracer, resume_one, &id);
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

void vms_threads_resume_all(struct vms_threads *threads)
{
    vms_tracer_run(&threads->tracer, resume_all, NULL);
}

static const struct vms_traced *first_running(const struct vms_tracer *tracer)
{
    VMS_EACH(thread, &tracer->all) {
        if (!thread->held)
            return thread;
    }
    return NULL;
}

/* Each stop is mended as soon as it comes, not after the last thread has been asked. Returns a thread that must be left
 * asleep, or 0. */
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
    const struct vms_proc *proc = &tracer->mender.target->live->proc;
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

bool vms_threads_stop_all(struct vms_threads *threads, struct vms_error *err)
{
    return vms_tracer_run(&threads->tracer, stop_all, err);
}

bool vms_threads_registers(struct vms_threads *threads, uint64_t id, struct vms_registers *registers)
{
    LOCKED struct vms_tracer *tracer = lock(threads);
    struct vms_traced *thread = vms_tracer_find(tracer, id);
    if (!thread || !thread->held || !thread->has_registers)
        return false;
    *registers = thread->registers;
    /* Going back into the call will be one more sleep. */
    if (thread->interruption.waits && !tracer->wants_all)
        thread->counted =
            (struct vms_sleep){.is_asleep = true,
                               .sleeps = vms_thread_status(&threads->target->live->proc, thread->id).sleeps + 1,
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

void vms_threads_kept_values(struct vms_threads *threads, struct vms_buffer *values)
{
    vms_tracer_run(&threads->tracer, read_kept_values, values);
}

bool vms_threads_sleeping_registers(struct vms_threads *threads, uint64_t id, struct vms_registers *registers)
{
    LOCKED struct vms_tracer *tracer = lock(threads);
    struct vms_traced *thread = vms_tracer_find(tracer, id);
    if (!thread || thread->held || thread->interrupted)
        return false;
    thread->counted = thread->sleep = vms_sleep_of(&tracer->mender, thread->id);
    if (!thread->sleep.has_call)
        return false;
    *registers = (struct vms_registers){.waits = true};
    for (size_t i = 0; i < VMS_MOST_REGISTERS; i++)
        registers->general[i] = VMS_UNKNOWN_REGISTER;
    vms_registers_set_call(registers, &thread->sleep.call);
    return true;
}

bool vms_threads_still_waits(struct vms_threads *threads, uint64_t id)
{
    LOCKED struct vms_tracer *tracer = lock(threads);
    struct vms_traced *thread = vms_tracer_find(tracer, id);
    if (!thread || !thread->counted.is_asleep)
        return false;
    struct vms_thread_status status = vms_thread_status(&threads->target->live->proc, thread->id);
    if (status.state != 'S' || status.sleeps != thread->counted.sleeps)
        return false;
    if (thread->sleep.sleeps != status.sleeps)
        thread->sleep = vms_sleep_of(&tracer->mender, thread->id);
    const struct vms_call *call = &thread->sleep.call;
    return thread->sleep.has_call && call->sp == thread->counted.call.sp && call->pc == thread->counted.call.pc;
}

void vms_threads_wait_until(struct vms_threads *threads, uint64_t deadline_ns)
{
    LOCKED struct vms_tracer *tracer = lock(threads);
    for (uint64_t now; tracer->all.count && (now = vms_monotonic_ns()) < deadline_ns;)
        vms_condition_wait(&tracer->changed, &tracer->lock, VMS_MIN(deadline_ns - now, VMS_SECOND));
}
