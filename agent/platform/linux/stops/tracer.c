#include "agent/platform/linux/stops/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/platform/linux/stops/tracee.h"
#include "common/base/os.h"
#include "common/base/text.h"

#define LONGEST_WAIT_FOR_STOPS (2 * VMS_SECOND)
/* In case another thread of ours takes the SIGCHLD. */
#define LONGEST_NAP (10 * VMS_MILLISECOND)

enum { EVENTS_AT_A_TIME = 256 };

static const struct vms_proc *proc_of(const struct vms_tracer *tracer)
{
    return &tracer->repairs.target->live->proc;
}

struct vms_traced *vms_tracer_find(struct vms_tracer *tracer, uint64_t id)
{
    uint64_t number = vms_map_get(&tracer->numbers, id);
    return number ? &tracer->all.items[number - 1] : NULL;
}

static struct vms_traced *add(struct vms_tracer *tracer, pid_t id)
{
    uint64_t *number = vms_map_at(&tracer->numbers, (uint64_t)id);
    if (!*number) {
        vms_vec_push(&tracer->all, (struct vms_traced){.id = id, .wanted = tracer->wants_all});
        *number = tracer->all.count;
    }
    return &tracer->all.items[*number - 1];
}

static void forget(struct vms_tracer *tracer, pid_t id)
{
    struct vms_traced *thread = vms_tracer_find(tracer, (uint64_t)id);
    if (!thread)
        return;
    *thread = tracer->all.items[--tracer->all.count];
    *vms_map_at(&tracer->numbers, (uint64_t)thread->id) = (uint64_t)(thread - tracer->all.items) + 1;
    *vms_map_at(&tracer->numbers, (uint64_t)id) = 0;
    if (!tracer->all.count)
        pthread_cond_broadcast(&tracer->changed);
}

void vms_tracer_resume(struct vms_tracer *tracer, struct vms_traced *thread)
{
    vms_interruption_end(&thread->interruption, &tracer->repairs, thread->id);
    thread->wanted = thread->held = false;
    vms_tracee_request(thread->job_stopped ? PTRACE_LISTEN : PTRACE_CONT, thread->id, 0);
}

bool vms_tracer_interrupt(struct vms_tracer *tracer, struct vms_traced *thread)
{
    if (!thread->held && !thread->interrupted) {
        thread->sleep = vms_sleep_of(&tracer->repairs, thread->id);
        if (!vms_sleep_may_be_interrupted(&tracer->repairs, thread->id, &thread->sleep))
            return false;
        thread->interrupted = vms_tracee_request(PTRACE_INTERRUPT, thread->id, 0);
    }
    return thread->wanted = true;
}

/* clone() can also start a process, which is none of our business. */
static bool is_ours(struct vms_tracer *tracer, pid_t id)
{
    if (vms_tracer_find(tracer, (uint64_t)id))
        return true;
    VMS_AUTO_FREE char *folder = vms_format("task/%d", id);
    return faccessat(proc_of(tracer)->folder, folder, F_OK, 0) == 0;
}

static void handle_clone(struct vms_tracer *tracer, pid_t parent)
{
    unsigned long child = 0;
    siginfo_t state;
    /* Its own first stop may come before this event or after it, and it may even have ended. */
    if (vms_tracee_request(PTRACE_GETEVENTMSG, parent, (uintptr_t)&child) && is_ours(tracer, (pid_t)child) &&
        waitid(P_PID, (id_t)child, &state, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
        add(tracer, (pid_t)child);
}

static void hold(struct vms_traced *thread)
{
    thread->held = true;
    thread->has_registers = vms_tracee_registers(thread->id, &thread->registers);
    thread->registers.waits |= thread->interruption.waits;
    if (thread->interruption.has_call)
        vms_registers_set_call(&thread->registers, &thread->interruption.rest.call);
}

static void handle_stop(struct vms_tracer *tracer, pid_t id, int event, int signal_number)
{
    if (event == PTRACE_EVENT_CLONE)
        handle_clone(tracer, id);
    struct vms_traced *thread = add(tracer, id);
    int delivered = event ? 0 : signal_number;
    /* While it is traced, even a signal that it ignores wakes it. */
    vms_interruption_begin(&thread->interruption, &tracer->repairs, id, &thread->sleep, delivered);
    thread->interrupted = thread->counted.is_asleep = false;
    thread->job_stopped = event == PTRACE_EVENT_STOP && signal_number != SIGTRAP;
    if (event != PTRACE_EVENT_STOP) {
        /* Any stop uses up an interruption. One that is asked for now takes effect right after this stop. */
        if (thread->wanted)
            vms_tracer_interrupt(tracer, thread);
        vms_tracee_request(PTRACE_CONT, id, (unsigned long)delivered);
    } else if (thread->wanted) {
        hold(thread);
    } else {
        vms_tracer_resume(tracer, thread);
    }
}

/* False if nothing has happened. __WCLONE leaves our own children alone. */
static bool handle_event(struct vms_tracer *tracer)
{
    siginfo_t info = {0}, taken;
    if (waitid(P_ALL, 0, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD | (int)__WCLONE) != 0 ||
        !info.si_pid)
        return false;
    pid_t id = info.si_pid;
    int event = info.si_status >> 8;
    if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED) {
        waitid(P_PID, (id_t)id, &taken, WEXITED | WNOHANG | __WALL); /* hands it on to its parent */
        forget(tracer, id);
        return true;
    }
    /* A signal's stop is only looked at: the kernel then still delivers the signal if we die before passing it on. */
    if (event)
        waitid(P_PID, (id_t)id, &taken, WSTOPPED | WNOHANG | __WALL);
    if (event == PTRACE_EVENT_EXEC) {
        while (tracer->all.count)
            forget(tracer, tracer->all.items[0].id);
    }
    if (event == PTRACE_EVENT_EXEC || event == PTRACE_EVENT_EXIT || !is_ours(tracer, id)) {
        vms_tracee_request(PTRACE_DETACH, id, 0);
        forget(tracer, id);
    } else {
        handle_stop(tracer, id, event, info.si_status & 0xff);
    }
    return true;
}

static bool handle_events(struct vms_tracer *tracer)
{
    int handled = 0;
    while (handled < EVENTS_AT_A_TIME && handle_event(tracer))
        handled++;
    return handled != 0;
}

/* Until an event or a job comes. */
static void nap(uint64_t longest_ns)
{
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigtimedwait(&child_signal, NULL, &(struct timespec){.tv_nsec = (long)longest_ns});
}

bool vms_tracer_attend(struct vms_tracer *tracer, uint64_t deadline_ns)
{
    bool handled = handle_events(tracer);
    uint64_t now = vms_monotonic_ns();
    if (now >= deadline_ns)
        return false;
    if (!handled)
        nap(VMS_MIN(deadline_ns - now, LONGEST_NAP));
    return true;
}

static bool seize(struct vms_tracer *tracer, pid_t id, struct vms_error *err)
{
    struct vms_sleep sleep = vms_sleep_of(&tracer->repairs, id);
    if (vms_tracee_request(PTRACE_SEIZE, id, PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)) {
        add(tracer, id)->sleep = sleep;
        return true;
    }
    int number = errno;
    struct vms_thread_status status = vms_thread_status(proc_of(tracer), id);
    if (number == ESRCH || status.state == 'Z' || status.state == 'X')
        return true;
    if (status.tracer == tracer->id) { /* one that we had seized started it */
        add(tracer, id);
        return true;
    }
    if (status.tracer)
        return vms_fail(err, VMS_ERR_BUSY, "detach that debugger or tracer, or wait for the other sample to end",
                        "process %d is already being traced, by pid %d", proc_of(tracer)->pid, status.tracer);
    errno = number;
    return vms_proc_fail(proc_of(tracer), "the threads", err);
}

/* A thread that is not yet seized may start another, so this goes on until a listing brings nothing new. */
static bool seize_all(struct vms_tracer *tracer, void *err)
{
    const struct vms_proc *proc = proc_of(tracer);
    for (size_t before = SIZE_MAX; before != tracer->all.count;) {
        before = tracer->all.count;
        VMS_AUTO_VEC vms_pids ids = {0};
        if (!vms_proc_list(proc->folder, "task", &ids))
            return vms_proc_fail(proc, "the threads", err);
        VMS_EACH(id, &ids) {
            if (!vms_tracer_find(tracer, (uint64_t)*id) && !seize(tracer, *id, err))
                return false;
        }
    }
    return (tracer->all.count && vms_target_is_alive(tracer->repairs.target)) || vms_proc_fail_gone(proc, err);
}

/* A thread whose stop is still on its way has a call to be repaired. */
static bool resume_all_and_end(struct vms_tracer *tracer, void *unused)
{
    (void)unused;
    uint64_t deadline = vms_monotonic_ns() + LONGEST_WAIT_FOR_STOPS;
    bool is_due;
    tracer->wants_all = false;
    do {
        is_due = false;
        VMS_EACH(thread, &tracer->all) {
            thread->wanted = false;
            is_due |= thread->interrupted;
            if (thread->held)
                vms_tracer_resume(tracer, thread);
        }
    } while (is_due && vms_tracer_attend(tracer, deadline));
    handle_events(tracer);
    return tracer->ends = true;
}

static void *trace(void *argument)
{
    struct vms_tracer *tracer = argument;
    pthread_mutex_lock(&tracer->lock);
    tracer->id = gettid();
    while (!tracer->ends) {
        bool is_busy = handle_events(tracer);
        if (tracer->job) {
            tracer->result = tracer->job(tracer, tracer->argument);
            tracer->job = NULL;
            is_busy = handle_events(tracer); /* the job's own wait may have taken their signal */
            pthread_cond_broadcast(&tracer->changed);
        }
        bool naps = !is_busy && !tracer->ends;
        pthread_mutex_unlock(&tracer->lock);
        if (naps)
            nap(LONGEST_NAP);
        else
            sched_yield(); /* lets a waiting caller have the lock */
        pthread_mutex_lock(&tracer->lock);
    }
    pthread_mutex_unlock(&tracer->lock);
    return NULL;
}

static sigset_t block_all_signals(void)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &former);
    return former;
}

bool vms_tracer_run(struct vms_tracer *tracer, vms_tracer_job *job, void *argument)
{
    sigset_t mask = block_all_signals();
    pthread_mutex_lock(&tracer->lock);
    tracer->job = job;
    tracer->argument = argument;
    pthread_kill(tracer->thread, SIGCHLD);
    while (tracer->job)
        pthread_cond_wait(&tracer->changed, &tracer->lock);
    pthread_mutex_unlock(&tracer->lock);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return tracer->result;
}

static void deinit(struct vms_tracer *tracer)
{
    vms_repair_context_deinit(&tracer->repairs);
    pthread_sigmask(SIG_SETMASK, &tracer->former_mask, NULL);
    vms_vec_deinit(&tracer->all);
    vms_map_deinit(&tracer->numbers);
}

bool vms_tracer_start(struct vms_tracer *tracer, struct vms_target *target, const struct vms_code_layout *code,
                      struct vms_error *err)
{
    *tracer = (struct vms_tracer){.lock = PTHREAD_MUTEX_INITIALIZER};
    vms_os_condition_init(&tracer->changed);
    vms_repair_context_init(&tracer->repairs, target, code);
    sigset_t mask = tracer->former_mask = block_all_signals();
    errno = pthread_create(&tracer->thread, NULL, trace, tracer);
    if (errno) {
        vms_fail_errno(err, "start", "a thread");
        deinit(tracer);
        return false;
    }
    sigaddset(&mask, SIGCHLD);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (vms_tracer_run(tracer, seize_all, err))
        return true;
    vms_tracer_end(tracer);
    return false;
}

void vms_tracer_end(struct vms_tracer *tracer)
{
    vms_tracer_run(tracer, resume_all_and_end, NULL);
    pthread_join(tracer->thread, NULL);
    /* A join returns a moment before the kernel lets go. */
    while (syscall(SYS_tgkill, getpid(), tracer->id, 0) == 0)
        sched_yield();
    deinit(tracer);
}
