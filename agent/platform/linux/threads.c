/* Threads are seized, never sent SIGSTOP: a ptrace stop ends with its tracer, so nothing stays stopped if we die. */
#include "agent/platform/threads.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/platform/linux/target.h"
#include "agent/platform/linux/tracee.h"
#include "common/base/map.h"
#include "common/base/text.h"

#define LONGEST_STOP_OF_ONE (100 * VMS_MILLISECOND)
#define LONGEST_STOP_OF_ALL (2 * VMS_SECOND)
/* In case another thread of ours takes the SIGCHLD. */
#define LONGEST_NAP (10 * VMS_MILLISECOND)

enum { LONGEST_STATUS = 1 << 20, EVENTS_AT_A_TIME = 256 };

struct thread {
    pid_t id;
    bool wanted;      /* we hold it at its next stop */
    bool interrupted; /* that stop is on its way */
    bool held, job_stopped;
    bool in_call; /* at its last stop */
    uint64_t sleeps, pc, sp;
    bool has_note; /* of the call in which it slept when we interrupted it */
    struct vms_noted_call note;
    uint64_t sleeps_at_note;
};

struct vms_threads {
    struct vms_target *target;
    VMS_VEC(struct thread) all;
    struct vms_map numbers; /* from an id to its index plus 1 */
    bool wants_all;
    sigset_t child_signal, former_mask;
    struct vms_buffer text;
};

static struct thread *find(struct vms_threads *threads, uint64_t id)
{
    uint64_t number = vms_map_get(&threads->numbers, id);
    return number ? &threads->all.items[number - 1] : NULL;
}

static struct thread *add(struct vms_threads *threads, pid_t id)
{
    uint64_t *number = vms_map_at(&threads->numbers, (uint64_t)id);
    if (!*number) {
        vms_vec_push(&threads->all, (struct thread){.id = id, .wanted = threads->wants_all});
        *number = threads->all.count;
    }
    return &threads->all.items[*number - 1];
}

static void forget(struct vms_threads *threads, pid_t id)
{
    struct thread *thread = find(threads, (uint64_t)id);
    if (!thread)
        return;
    *thread = threads->all.items[--threads->all.count];
    *vms_map_at(&threads->numbers, (uint64_t)thread->id) = (uint64_t)(thread - threads->all.items) + 1;
    *vms_map_at(&threads->numbers, (uint64_t)id) = 0;
}

/* NULL if it is no thread of the process, or we may not read that file. */
static const char *read_file_of(struct vms_threads *threads, pid_t id, const char *name)
{
    VMS_AUTO_FREE char *path = vms_format("task/%d/%s", id, name);
    return vms_proc_read(threads->target->proc.folder, path, LONGEST_STATUS, &threads->text)
               ? vms_buffer_text(&threads->text)
               : NULL;
}

struct status {
    char state; /* 'X' once it has gone */
    pid_t tracer;
    uint64_t sleeps;
    bool has_signal_to_handle;
};

static const char *after(const char *text, const char *key, const char *otherwise)
{
    const char *at = text ? strstr(text, key) : NULL;
    return at ? at + strlen(key) : otherwise;
}

static uint64_t signals_after(const char *text, const char *key)
{
    return strtoull(after(text, key, "0"), NULL, 16);
}

static struct status status_of(struct vms_threads *threads, pid_t id)
{
    const char *text = read_file_of(threads, id, "status");
    uint64_t pending = signals_after(text, "\nSigPnd:") | signals_after(text, "\nShdPnd:");
    uint64_t handled = signals_after(text, "\nSigCgt:") & ~signals_after(text, "\nSigBlk:");
    return (struct status){*after(text, "\nState:\t", "X"), (pid_t)strtol(after(text, "\nTracerPid:", "0"), NULL, 10),
                           strtoull(after(text, "\nvoluntary_ctxt_switches:", "0"), NULL, 10),
                           (pending & handled) != 0};
}

static void note_call(struct vms_threads *threads, struct thread *thread)
{
    struct status status = status_of(threads, thread->id);
    thread->sleeps_at_note = status.sleeps;
    thread->has_note =
        status.state == 'S' && vms_noted_call_parse(read_file_of(threads, thread->id, "syscall"), &thread->note);
}

/* The note holds only if our stop is the thread's one sleep since. A signal that came meanwhile keeps its EINTR. */
static void restart_noted_call(struct vms_threads *threads, struct thread *thread)
{
    if (!thread || !thread->has_note)
        return;
    thread->has_note = false;
    struct status status = status_of(threads, thread->id);
    if (!thread->job_stopped && !status.has_signal_to_handle && status.sleeps == thread->sleeps_at_note + 1)
        vms_tracee_restart_noted(thread->id, &thread->note);
}

static void let_run(struct vms_threads *threads, struct thread *thread)
{
    restart_noted_call(threads, thread);
    thread->wanted = thread->held = false;
    vms_tracee_request(thread->job_stopped ? PTRACE_LISTEN : PTRACE_CONT, thread->id, 0);
}

static void interrupt(struct vms_threads *threads, struct thread *thread)
{
    thread->wanted = true;
    if (thread->held || thread->interrupted)
        return;
    if (VMS_TRACEE_NEEDS_NOTES)
        note_call(threads, thread);
    thread->interrupted = vms_tracee_request(PTRACE_INTERRUPT, thread->id, 0);
}

static void let_go(struct vms_threads *threads, pid_t id)
{
    restart_noted_call(threads, find(threads, (uint64_t)id));
    vms_tracee_request(PTRACE_DETACH, id, 0);
    forget(threads, id);
}

/* clone() can also start a process, which is none of our business. */
static bool is_ours(struct vms_threads *threads, pid_t id)
{
    return find(threads, (uint64_t)id) || read_file_of(threads, id, "comm");
}

static void handle_clone(struct vms_threads *threads, pid_t parent)
{
    unsigned long child = 0;
    siginfo_t state;
    /* Its own first stop may come before this event or after it, and it may even have ended. */
    if (vms_tracee_request(PTRACE_GETEVENTMSG, parent, (uintptr_t)&child) && is_ours(threads, (pid_t)child) &&
        waitid(P_PID, (id_t)child, &state, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
        add(threads, (pid_t)child);
}

static void handle_stop(struct vms_threads *threads, pid_t id, int event, int signal_number)
{
    if (event == PTRACE_EVENT_CLONE)
        handle_clone(threads, id);
    struct thread *thread = add(threads, id);
    thread->interrupted = false;
    thread->in_call = vms_tracee_restart_wait(id);
    thread->sleeps = VMS_UNKNOWN;
    thread->job_stopped = event == PTRACE_EVENT_STOP && signal_number != SIGTRAP;
    if (event != PTRACE_EVENT_STOP) {
        /* Any stop uses up an interruption. One that is asked for now takes effect right after this stop. */
        if (thread->wanted)
            interrupt(threads, thread);
        vms_tracee_request(PTRACE_CONT, id, event ? 0 : (unsigned long)signal_number);
    } else if (thread->wanted) {
        thread->held = true;
    } else {
        let_run(threads, thread);
    }
}

/* False if nothing has happened. __WCLONE leaves our own children alone. */
static bool handle_event(struct vms_threads *threads)
{
    siginfo_t info = {0}, taken;
    if (waitid(P_ALL, 0, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | (int)__WCLONE) != 0 || !info.si_pid)
        return false;
    pid_t id = info.si_pid;
    int event = info.si_status >> 8;
    if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED) {
        waitid(P_PID, (id_t)id, &taken, WEXITED | WNOHANG | __WALL); /* hands it on to its parent */
        forget(threads, id);
        return true;
    }
    /* A signal's stop is only looked at: the kernel then still delivers the signal if we die before passing it on. */
    if (event)
        waitid(P_PID, (id_t)id, &taken, WSTOPPED | WNOHANG | __WALL);
    if (event == PTRACE_EVENT_EXEC) {
        while (threads->all.count)
            forget(threads, threads->all.items[0].id);
    }
    if (event == PTRACE_EVENT_EXEC || event == PTRACE_EVENT_EXIT || !is_ours(threads, id))
        let_go(threads, id);
    else
        handle_stop(threads, id, event, info.si_status & 0xff);
    return true;
}

static bool handle_events(struct vms_threads *threads)
{
    int handled = 0;
    while (handled < EVENTS_AT_A_TIME && handle_event(threads))
        handled++;
    return handled != 0;
}

/* Handles what has happened, or else waits a little for it. False at the deadline. */
static bool attend(struct vms_threads *threads, uint64_t deadline)
{
    bool handled = handle_events(threads);
    uint64_t now = vms_monotonic_ns();
    if (now >= deadline)
        return false;
    if (!handled)
        sigtimedwait(&threads->child_signal, NULL,
                     &(struct timespec){.tv_nsec = (long)VMS_MIN(deadline - now, LONGEST_NAP)});
    return true;
}

static bool seize(struct vms_threads *threads, pid_t id, struct vms_error *err)
{
    if (vms_tracee_request(PTRACE_SEIZE, id, PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)) {
        add(threads, id);
        return true;
    }
    int number = errno;
    struct status status = status_of(threads, id);
    if (number == ESRCH || status.state == 'Z' || status.state == 'X')
        return true;
    if (status.tracer == gettid()) { /* one that we had seized started it */
        add(threads, id);
        return true;
    }
    if (status.tracer)
        return vms_fail(err, VMS_ERR_BUSY, "detach that debugger or tracer, or wait for the other sample to end",
                        "process %d is already being traced, by pid %d", threads->target->proc.pid, status.tracer);
    errno = number;
    return vms_proc_fail(&threads->target->proc, "the threads", err);
}

/* A thread that is not yet seized may start another, so this goes on until a listing brings nothing new. */
static bool seize_all(struct vms_threads *threads, struct vms_error *err)
{
    const struct vms_proc *proc = &threads->target->proc;
    for (size_t before = SIZE_MAX; before != threads->all.count;) {
        before = threads->all.count;
        VMS_AUTO_VEC vms_pids ids = {0};
        if (!vms_proc_list(proc->folder, "task", &ids))
            return vms_proc_fail(proc, "the threads", err);
        VMS_EACH(id, &ids) {
            if (!find(threads, (uint64_t)*id) && !seize(threads, *id, err))
                return false;
        }
    }
    return (threads->all.count && vms_target_is_alive(threads->target)) || vms_proc_fail_gone(proc, err);
}

bool vms_threads_attach(struct vms_target *target, struct vms_threads **out, struct vms_error *err)
{
    /* Stacks are unwound with the images' files, some of which only root can open. */
    if (target->maps >= 0 && !target->modules_are_fresh && !vms_target_scan_modules(target, err))
        return false;
    struct vms_threads *threads = vms_alloc(1, sizeof *threads);
    threads->target = target;
    sigemptyset(&threads->child_signal);
    sigaddset(&threads->child_signal, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &threads->child_signal, &threads->former_mask);
    if (!seize_all(threads, err)) {
        vms_threads_destroy(threads);
        return false;
    }
    *out = threads;
    return true;
}

void vms_threads_destroy(struct vms_threads *threads)
{
    if (!threads)
        return;
    /* Only a stopped thread can be let go. The kernel does it for the rest when we exit. */
    threads->wants_all = true;
    uint64_t deadline = vms_monotonic_ns() + LONGEST_STOP_OF_ALL;
    do {
        for (size_t i = threads->all.count; i--;) {
            if (threads->all.items[i].held)
                let_go(threads, threads->all.items[i].id);
            else
                interrupt(threads, &threads->all.items[i]);
        }
    } while (threads->all.count && attend(threads, deadline));
    handle_events(threads);
    pthread_sigmask(SIG_SETMASK, &threads->former_mask, NULL);
    vms_vec_deinit(&threads->all);
    vms_map_deinit(&threads->numbers);
    vms_buffer_deinit(&threads->text);
    free(threads);
}

void vms_threads_list(struct vms_threads *threads, vms_thread_ids *ids)
{
    handle_events(threads);
    ids->count = 0;
    VMS_EACH(thread, &threads->all)
        vms_vec_push(ids, (uint64_t)thread->id);
}

const char *vms_threads_name(struct vms_threads *threads, uint64_t id)
{
    return vms_proc_thread_name(&threads->target->proc, (pid_t)id, &threads->text);
}

static struct thread *await_stop(struct vms_threads *threads, uint64_t id, uint64_t deadline)
{
    struct thread *thread = find(threads, id);
    for (bool in_time = true; in_time && thread && !thread->held; thread = find(threads, id))
        in_time = attend(threads, deadline);
    return thread;
}

bool vms_threads_stop(struct vms_threads *threads, uint64_t id)
{
    struct thread *thread = find(threads, id);
    if (!thread)
        return false;
    /* One that did not answer the last time is not waited for again. */
    uint64_t deadline = thread->interrupted ? 0 : vms_monotonic_ns() + LONGEST_STOP_OF_ONE;
    interrupt(threads, thread);
    thread = await_stop(threads, id, deadline);
    /* On a busy machine it may only be waiting for a CPU, which it needs even to stop. */
    if (deadline && thread && !thread->held && status_of(threads, thread->id).state != 'D')
        thread = await_stop(threads, id, deadline + LONGEST_STOP_OF_ALL);
    if (thread)
        thread->wanted = thread->held;
    return thread && thread->held;
}

void vms_threads_resume(struct vms_threads *threads, uint64_t id)
{
    struct thread *thread = find(threads, id);
    if (thread && thread->held)
        let_run(threads, thread);
}

static const struct thread *first_running(const struct vms_threads *threads)
{
    VMS_EACH(thread, &threads->all) {
        if (!thread->held)
            return thread;
    }
    return NULL;
}

bool vms_threads_stop_all(struct vms_threads *threads, struct vms_error *err)
{
    threads->wants_all = true;
    VMS_EACH(thread, &threads->all)
        interrupt(threads, thread);
    uint64_t deadline = vms_monotonic_ns() + LONGEST_STOP_OF_ALL;
    while (first_running(threads) && attend(threads, deadline)) {
    }
    const struct thread *late = first_running(threads);
    if (!late)
        return threads->all.count || vms_proc_fail_gone(&threads->target->proc, err);
    vms_fail(err, VMS_ERR_TIMED_OUT, "it may be waiting for a disk, or for a child of vfork; try again",
             "thread %d of process %d did not stop within %s", late->id, threads->target->proc.pid,
             vms_duration_label(LONGEST_STOP_OF_ALL).text);
    vms_threads_resume_all(threads);
    return false;
}

void vms_threads_resume_all(struct vms_threads *threads)
{
    threads->wants_all = false;
    VMS_EACH(thread, &threads->all) {
        thread->wanted = false;
        if (thread->held)
            let_run(threads, thread);
    }
}

bool vms_threads_registers(struct vms_threads *threads, uint64_t id, struct vms_registers *registers)
{
    struct thread *thread = find(threads, id);
    if (!thread || !thread->held || !vms_tracee_registers(thread->id, registers))
        return false;
    registers->waits = thread->in_call;
    thread->pc = registers->pc;
    thread->sp = registers->sp;
    if (thread->in_call)
        thread->sleeps = status_of(threads, thread->id).sleeps;
    return true;
}

bool vms_threads_still_waits(struct vms_threads *threads, uint64_t id)
{
    const struct thread *thread = find(threads, id);
    if (!thread || !thread->in_call || thread->sleeps == VMS_UNKNOWN)
        return false;
    /* Going back into the call is one sleep. That it is the same call can be checked only with ptrace's rights. */
    struct status status = status_of(threads, thread->id);
    if (status.state != 'S' || status.sleeps != thread->sleeps + 1)
        return false;
    struct vms_noted_call call;
    const char *text = read_file_of(threads, thread->id, "syscall");
    return !text || (vms_noted_call_parse(text, &call) && call.sp == thread->sp && call.pc == thread->pc);
}

void vms_threads_wait_until(struct vms_threads *threads, uint64_t deadline_ns)
{
    while (threads->all.count && attend(threads, deadline_ns)) {
    }
}
