#include "agent/platform/linux/stops/interruption.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "agent/platform/linux/stops/tracee.h"
#include "common/base/text.h"

/* One stop, while it is being repaired. */
struct stop {
    struct vms_repair_context *repairs;
    struct vms_caller caller;
    const struct vms_sleep *sleep;
    struct vms_thread_status status;
    struct vms_interruption *interruption;
};

void vms_repair_context_init(struct vms_repair_context *repairs, struct vms_target *target,
                             const struct vms_code_layout *code)
{
    *repairs = (struct vms_repair_context){.target = target, .code = *code};
    if (!vms_trampoline_fits(target, code->trampoline))
        repairs->code.trampoline = 0;
}

void vms_repair_context_deinit(struct vms_repair_context *repairs)
{
    vms_map_deinit(&repairs->lags.of_cpu);
}

struct vms_sleep vms_sleep_of(struct vms_repair_context *repairs, pid_t thread)
{
    const struct vms_proc *proc = &repairs->target->live->proc;
    struct vms_thread_status status = vms_thread_status(proc, thread);
    struct vms_sleep sleep = {.is_asleep = status.state == 'S', .sleeps = status.sleeps};
    if (sleep.is_asleep) {
        sleep.has_call = vms_query_call(proc, thread, &sleep.call);
        sleep.last_run.time_ns = VMS_UNKNOWN;
        if (!sleep.has_call || sleep.call.number != SYS_futex) /* where most threads wait, and to a deadline */
            sleep.last_run = vms_thread_last_run(proc, thread);
    }
    return sleep;
}

/* A function of the C library makes no more use of the call's arguments, nor any of the red zone. So there we change
 * them, and the thread waits where debuggers and unwinders expect it. Only x86-64 has a red zone. */
static bool can_shorten_in_place(const struct vms_repair_context *repairs, const struct vms_call *call,
                                 enum vms_timeout_form form)
{
    return form == VMS_NO_TIMEOUT_ARGUMENT || form == VMS_TIMEOUT_COUNTED_DOWN ||
           (call->pc >= repairs->code.libc_start && call->pc < repairs->code.libc_end &&
            (form == VMS_TIMEOUT_IN_REGISTER || VMS_KERNEL_RESTARTS_AFTER_STOP));
}

bool vms_sleep_may_be_interrupted(struct vms_repair_context *repairs, pid_t thread, const struct vms_sleep *sleep)
{
    struct vms_caller caller = {repairs->target, thread, true};
    if (!sleep->has_call)
        return true;
    if (!vms_transfer_can_be_finished(&caller, &sleep->call))
        return false;
    if (repairs->code.trampoline && vms_trampoline_can_return(repairs->target, &sleep->call))
        return true;
    struct vms_awaited awaited;
    struct vms_continuation rest = vms_continuation_of(&sleep->call);
    rest.call.result = 1;
    return !vms_transfer_plan_rest(&caller, &rest, &awaited) &&
           !(vms_transfer_awaited(&caller, &sleep->call, &awaited) && awaited.timeout_ns) &&
           can_shorten_in_place(repairs, &sleep->call, vms_timeout_form(repairs->target, &sleep->call));
}

static bool restart(pid_t thread, const struct vms_call *call, const uint64_t *arguments, struct vms_call *again)
{
    *again = *call;
    memcpy(again->arguments, arguments, sizeof again->arguments);
    again->result = -VMS_RESTART_UNLESS_HANDLED;
    return vms_tracee_set_call(thread, again);
}

static void end_call(struct vms_interruption *interruption, pid_t thread, int64_t result)
{
    interruption->ended = interruption->rest.call;
    interruption->ended.result = result;
    interruption->owes_restart = false;
    vms_tracee_set_call(thread, &interruption->ended);
}

/* Sets the thread up to go on, for the time that is left now. It may be called again and again. */
static bool apply(struct vms_interruption *interruption, struct vms_repair_context *repairs, pid_t thread)
{
    struct vms_continuation *rest = &interruption->rest;
    bool in_place = interruption->repair == VMS_REPAIRED_IN_PLACE;
    enum vms_timeout_form form = vms_timeout_form(repairs->target, &rest->call);
    if (form != VMS_NO_TIMEOUT_ARGUMENT && rest->deadline_ns != VMS_UNKNOWN) {
        uint64_t address = in_place ? rest->call.sp - VMS_RED_ZONE : VMS_ADDRESS_IN(rest, timeout);
        vms_timeout_shorten(repairs->target, thread, &rest->call, rest->deadline_ns, rest->steps[0].arguments,
                            &rest->timeout, address);
        if (in_place && form != VMS_TIMEOUT_COUNTED_DOWN &&
            !vms_tracee_write(thread, address, &rest->timeout, sizeof rest->timeout))
            return false;
    }
    return in_place
               ? restart(thread, &rest->call, rest->steps[0].arguments, &interruption->next)
               : vms_trampoline_enter(repairs->target, thread, repairs->code.trampoline, rest, &interruption->next);
}

static void repair_call(const struct stop *stop, enum vms_repair repair)
{
    struct vms_interruption *interruption = stop->interruption;
    interruption->repair = repair;
    if (apply(interruption, stop->repairs, stop->caller.thread))
        interruption->waits = true;
    else
        interruption->repair = VMS_NOT_REPAIRED;
}

/* The kernel does not say when a wait began, but the thread has not run since. */
static uint64_t deadline_after(const struct stop *stop, uint64_t timeout)
{
    return vms_add(timeout, stop->caller.was_asleep ? vms_last_run_time(stop->sleep->last_run, &stop->repairs->lags)
                                                    : vms_monotonic_ns());
}

static uint64_t deadline_of(const struct stop *stop, const struct vms_call *call, enum vms_timeout_form form)
{
    struct vms_target *target = stop->repairs->target;
    if (form == VMS_NO_TIMEOUT_ARGUMENT)
        return VMS_UNKNOWN;
    if (form == VMS_TIMEOUT_COUNTED_DOWN)
        return vms_add(vms_timeout_length(target, call), vms_monotonic_ns());
    uint64_t stored = vms_timeout_stored_deadline(target, call, call->sp - VMS_RED_ZONE);
    return stored != VMS_UNKNOWN ? stored : deadline_after(stop, vms_timeout_length(target, call));
}

static int32_t result_of_timeout(const struct vms_call *call, const struct vms_descriptor *descriptor)
{
    if (descriptor->kind == VMS_DESCRIPTOR_DEVICE)
        return 0;
    return call->number == SYS_connect && descriptor->domain != AF_UNIX ? -EINPROGRESS : -EAGAIN;
}

static void plan_poll(const struct stop *stop, const struct vms_awaited *awaited)
{
    struct vms_continuation *rest = &stop->interruption->rest;
    const struct vms_descriptor *descriptor = &awaited->descriptor;
    if (awaited->timeout_ns && (awaited->timeout_renews || rest->deadline_ns == VMS_UNKNOWN))
        rest->deadline_ns = deadline_after(stop, awaited->timeout_ns);
    rest->timeout_result = result_of_timeout(&rest->call, descriptor);
    /* A filter may forbid every call but those that the program makes itself. */
    if (descriptor->kind == VMS_DESCRIPTOR_UNKNOWN || stop->status.has_seccomp)
        return;
    rest->ready = (struct pollfd){.fd = awaited->fd, .events = awaited->sends ? POLLOUT : POLLIN};
    if (rest->done && descriptor->kind == VMS_DESCRIPTOR_SOCKET)
        rest->final_events = POLLERR | (awaited->sends ? POLLHUP : 0);
}

static void finish_transfer(const struct stop *stop, uint64_t known_deadline)
{
    struct vms_continuation *rest = &stop->interruption->rest;
    struct vms_awaited awaited;
    if (!vms_transfer_plan_rest(&stop->caller, rest, &awaited))
        return;
    /* The kernel keeps the interruption as the error of the socket's next call. */
    if (rest->call.number == SYS_recvmmsg)
        vms_query_descriptor(&stop->repairs->target->live->proc, stop->caller.thread, awaited.fd, true);
    enum vms_timeout_form form = vms_timeout_form(stop->repairs->target, &rest->call);
    rest->deadline_ns = known_deadline != VMS_UNKNOWN ? known_deadline : deadline_of(stop, &rest->call, form);
    plan_poll(stop, &awaited);
    /* A peer that is slow but steady would otherwise keep it going from stop to stop. */
    bool has_timed_out = awaited.timeout_ns && !awaited.timeout_renews && stop->caller.was_asleep &&
                         known_deadline <= vms_monotonic_ns();
    if (!has_timed_out)
        repair_call(stop, VMS_REPAIRED_BY_TRAMPOLINE);
}

/* The calls that fail after a mere stop, besides those on a socket that has a timeout. They have then done nothing. */
static bool is_event_wait(uint64_t call)
{
    static const uint64_t calls[] = {
#ifdef SYS_epoll_wait
        SYS_epoll_wait,
#endif
        SYS_epoll_pwait, VMS_EPOLL_PWAIT2, SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop,  SYS_io_getevents, VMS_IO_URING_ENTER,
    };
    for (size_t i = 0; i < VMS_COUNT(calls); i++) {
        if (calls[i] == call)
            return true;
    }
    return false;
}

static void repeat_wait(const struct stop *stop)
{
    struct vms_interruption *interruption = stop->interruption;
    struct vms_continuation *rest = &interruption->rest;
    struct vms_awaited awaited = {0};
    if (rest->call.result == -EINTR) {
        if (!is_event_wait(rest->call.number) && !vms_transfer_awaited(&stop->caller, &rest->call, &awaited))
            return;
        repair_call(stop, VMS_REPAIRED_IN_PLACE); /* first of all, in case we are killed while finding the deadline */
        interruption->owes_restart = true;
    } else if (rest->call.result == -VMS_RESTART_SYS) { /* a terminal's timeout would begin again */
        if (rest->call.number != SYS_read && rest->call.number != SYS_readv)
            return;
        vms_transfer_awaited(&stop->caller, &rest->call, &awaited);
        if (awaited.descriptor.kind != VMS_DESCRIPTOR_DEVICE)
            return;
    }
    enum vms_timeout_form form = vms_timeout_form(stop->repairs->target, &rest->call);
    if (awaited.timeout_ns) {
        plan_poll(stop, &awaited);
        repair_call(stop, VMS_REPAIRED_BY_TRAMPOLINE);
    } else if (form != VMS_NO_TIMEOUT_ARGUMENT) {
        rest->deadline_ns = deadline_of(stop, &rest->call, form);
        repair_call(stop, can_shorten_in_place(stop->repairs, &rest->call, form) ? VMS_REPAIRED_IN_PLACE
                                                                                 : VMS_REPAIRED_BY_TRAMPOLINE);
    }
}

/* For a thread that an earlier stop sent into the trampoline. */
static void continue_continuation(const struct stop *stop, const struct vms_call *own, enum vms_trampoline_state state)
{
    struct vms_continuation *rest = &stop->interruption->rest;
    if (state == VMS_TRAMPOLINE_ADVANCED) {
        uint64_t deadline = rest->deadline_ns;
        *rest = vms_continuation_of(&rest->call);
        /* It leaves the old frame first, so that it can never run on half of the new one. */
        if (vms_tracee_set_call(stop->caller.thread, &rest->call))
            finish_transfer(stop, deadline);
    } else if ((own->result == -EINTR || own->result == -VMS_RESTART_SYS) && rest->deadline_ns <= vms_monotonic_ns() &&
               !vms_timeout_form(stop->repairs->target, &rest->call)) {
        /* Without a poll, the step has waited for the descriptor's whole timeout anew. */
        rest->call.result = rest->done ? rest->done : rest->timeout_result;
        end_call(stop->interruption, stop->caller.thread, rest->call.result);
    } else {
        repair_call(stop, VMS_REPAIRED_BY_TRAMPOLINE);
    }
}

static bool may_need_repair(int64_t failure)
{
    return failure == -EINTR || failure == -VMS_RESTART_SYS || failure == -VMS_RESTART_UNLESS_HANDLED;
}

static bool is_same_place(const struct vms_call *a, const struct vms_call *b)
{
    return a->pc == b->pc && a->sp == b->sp;
}

/* On arm64 the return from a handler looks like the return from the call that it ended. */
static bool may_have_been_ended(const struct stop *stop, const struct vms_call *own)
{
    const struct vms_call *ended = &stop->interruption->ended;
    return is_same_place(own, ended) && !VMS_KERNEL_RESTARTS_AFTER_STOP && !vms_call_will_restart(own) &&
           (own->result == ended->result || (own->result == -EINTR && vms_call_will_restart(ended))) &&
           !(stop->caller.was_asleep && is_same_place(own, &stop->sleep->call));
}

void vms_interruption_begin(struct vms_interruption *interruption, struct vms_repair_context *repairs, pid_t thread,
                            const struct vms_sleep *sleep, int signal_number)
{
    struct vms_call own;
    interruption->repair = VMS_NOT_REPAIRED;
    interruption->has_call = vms_tracee_call(thread, &own);
    interruption->waits = interruption->has_call && vms_call_will_restart(&own);
    interruption->owes_restart &= interruption->waits && is_same_place(&own, &interruption->next);
    if (!interruption->has_call)
        return;
    interruption->next = own;
    enum vms_trampoline_state state = vms_trampoline_find(repairs->target, &own, &interruption->rest);
    if (state == VMS_NOT_IN_TRAMPOLINE)
        interruption->rest = vms_continuation_of(&own);
    if (state == VMS_TRAMPOLINE_FAILED || (!state && own.result < 0 && !may_need_repair(own.result)))
        return;

    struct stop stop = {repairs,
                        {repairs->target, thread, false},
                        sleep,
                        vms_thread_status(&repairs->target->live->proc, thread),
                        interruption};
    /* Only if this stop is the thread's one sleep since we looked. */
    stop.caller.was_asleep = sleep->is_asleep && stop.status.sleeps == sleep->sleeps + 1;
    if (signal_number && (stop.status.caught_signals >> (signal_number - 1) & 1)) {
        /* A handler ends the call anyway, and should find the thread where the program left it. */
        if (state || interruption->owes_restart)
            end_call(interruption, thread, state ? interruption->rest.call.result : -EINTR);
        else
            interruption->ended = own;
    } else if (state) {
        continue_continuation(&stop, &own, state);
    } else if (!may_have_been_ended(&stop, &own)) {
        own.result >= 0 ? finish_transfer(&stop, VMS_UNKNOWN) : repeat_wait(&stop);
    }
}

void vms_interruption_end(struct vms_interruption *interruption, struct vms_repair_context *repairs, pid_t thread)
{
    const struct vms_continuation *rest = &interruption->rest;
    if (interruption->repair == VMS_NOT_REPAIRED)
        return;
    if (!VMS_KERNEL_RESTARTS_AFTER_STOP &&
        vms_thread_status(&repairs->target->live->proc, thread).has_signal_to_handle) {
        int64_t failure = rest->call.result == -VMS_RESTART_SYS ? -VMS_RESTART_SYS : -EINTR;
        end_call(interruption, thread, rest->done ? rest->done : failure);
    } else if (rest->deadline_ns != VMS_UNKNOWN) {
        apply(interruption, repairs, thread);
    }
    interruption->repair = VMS_NOT_REPAIRED;
}
