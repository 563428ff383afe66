/* Stopping one thread suspends the whole task, since only that is undone if we are killed (see task.h). */
#include "agent/platform/threads.h"

#include <string.h>

#include "agent/platform/darwin/mach.h"
#include "agent/platform/darwin/target.h"

#define EXIT_CHECK_INTERVAL (100 * VMS_MILLISECOND)

struct thread {
    uint64_t id, storage;
    vms_port port;
    bool stopped;
    uint64_t time_when_waiting; /* its CPU time when last stopped, or VMS_UNKNOWN if it was not waiting then */
};
typedef VMS_VEC(struct thread) thread_list;

struct vms_threads {
    struct vms_target *target;
    thread_list all; /* in order of id */
    vms_port suspension;
    char name[MAXTHREADNAMESIZE + 1];
};

static int by_id(const void *first, const void *second)
{
    return VMS_COMPARE(((const struct thread *)first)->id, ((const struct thread *)second)->id);
}

static struct thread *find(const struct vms_threads *threads, uint64_t id)
{
    struct thread key = {.id = id};
    return threads->all.count ? bsearch(&key, threads->all.items, threads->all.count, sizeof key, by_id) : NULL;
}

static void release_all(thread_list *list)
{
    VMS_EACH(thread, list)
        vms_port_release(&thread->port);
    vms_vec_deinit(list);
}

static void add_thread(const struct vms_threads *threads, vms_port port, thread_list *list)
{
    struct thread_identifier_info info;
    mach_msg_type_number_t count = THREAD_IDENTIFIER_INFO_COUNT;
    if (thread_info(port, THREAD_IDENTIFIER_INFO, (thread_info_t)&info, &count) != KERN_SUCCESS) {
        vms_port_release(&port);
        return;
    }
    const struct thread *known = find(threads, info.thread_id);
    vms_vec_push(list, (struct thread){info.thread_id, info.thread_handle, port, known && known->stopped,
                                       known ? known->time_when_waiting : VMS_UNKNOWN});
}

static bool refresh(struct vms_threads *threads)
{
    thread_act_array_t ports = NULL;
    mach_msg_type_number_t count = 0;
    thread_list now = {0};
    bool listed = task_threads(threads->target->live->task, &ports, &count) == KERN_SUCCESS;
    if (listed) {
        for (mach_msg_type_number_t i = 0; i < count; i++)
            add_thread(threads, ports[i], &now);
        mach_vm_deallocate(mach_task_self(), (uintptr_t)ports, count * sizeof *ports);
    }
    vms_vec_sort(&now, by_id);
    release_all(&threads->all);
    threads->all = now;
    return listed;
}

bool vms_threads_attach(struct vms_target *target, struct vms_threads **out, struct vms_error *err)
{
    if (!vms_target_can_read(target, err))
        return false;
    if (target->live->facts.translated)
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "run a native build of it",
                        "it runs under Rosetta, whose registers are not the program's");
    *out = vms_alloc(1, sizeof **out);
    (*out)->target = target;
    refresh(*out);
    return true;
}

void vms_threads_destroy(struct vms_threads *threads)
{
    if (!threads)
        return;
    vms_threads_resume_all(threads);
    release_all(&threads->all);
    free(threads);
}

void vms_threads_list(struct vms_threads *threads, vms_thread_ids *ids)
{
    refresh(threads);
    ids->count = 0;
    VMS_EACH(thread, &threads->all)
        vms_vec_push(ids, thread->id);
}

static bool describe(const struct thread *thread, struct thread_extended_info *info)
{
    mach_msg_type_number_t count = THREAD_EXTENDED_INFO_COUNT;
    return thread && thread_info(thread->port, THREAD_EXTENDED_INFO, (thread_info_t)info, &count) == KERN_SUCCESS;
}

const char *vms_threads_name(struct vms_threads *threads, uint64_t id)
{
    struct thread_extended_info info;
    if (!describe(find(threads, id), &info) || !*info.pth_name)
        return NULL;
    return memcpy(threads->name, info.pth_name, sizeof info.pth_name);
}

static uint64_t time_if_waiting(const struct thread_extended_info *info)
{
    return info->pth_run_state == TH_STATE_WAITING ? info->pth_user_time + info->pth_system_time : VMS_UNKNOWN;
}

static bool suspend(struct vms_threads *threads)
{
    if (!threads->suspension)
        threads->suspension = vms_task_suspend(threads->target->live->task);
    return threads->suspension != 0;
}

bool vms_threads_stop(struct vms_threads *threads, uint64_t id)
{
    /* Asked before it is suspended, when it would seem to wait too. */
    struct thread *thread = find(threads, id);
    struct thread_extended_info info;
    bool was_running = !threads->suspension;
    if (!describe(thread, &info) || !suspend(threads))
        return false;
    thread->time_when_waiting = was_running ? time_if_waiting(&info) : VMS_UNKNOWN;
    return thread->stopped = true;
}

void vms_threads_resume(struct vms_threads *threads, uint64_t id)
{
    bool others_stopped = false;
    VMS_EACH(thread, &threads->all) {
        thread->stopped &= thread->id != id;
        others_stopped |= thread->stopped;
    }
    if (!others_stopped)
        vms_task_resume(&threads->suspension);
}

bool vms_threads_stop_all(struct vms_threads *threads, struct vms_error *err)
{
    if (!suspend(threads) || !refresh(threads)) {
        vms_threads_resume_all(threads);
        if (!vms_target_is_alive(threads->target))
            return vms_fail_gone(threads->target->pid, err);
        return vms_fail(err, VMS_ERR_FAILED, VMS_RUN_DOCTOR, "process %d cannot be suspended", threads->target->pid);
    }
    VMS_EACH(thread, &threads->all) {
        thread->stopped = true;
        thread->time_when_waiting = VMS_UNKNOWN;
    }
    return true;
}

void vms_threads_resume_all(struct vms_threads *threads)
{
    VMS_EACH(thread, &threads->all)
        thread->stopped = false;
    vms_task_resume(&threads->suspension);
}

#ifdef __arm64__
enum { VECTOR_STATE = ARM_NEON_STATE64 };

static bool read_registers(vms_port thread, struct vms_registers *registers)
{
    enum { FP = 29, LR, SP };
    arm_thread_state64_t state;
    mach_msg_type_number_t count = ARM_THREAD_STATE64_COUNT;
    if (thread_get_state(thread, ARM_THREAD_STATE64, (thread_state_t)&state, &count) != KERN_SUCCESS)
        return false;
    memcpy(registers->general, state.__x, sizeof state.__x);
    registers->general[FP] = vms_plain_address(arm_thread_state64_get_fp(state));
    registers->general[LR] = vms_plain_address(arm_thread_state64_get_lr(state));
    registers->general[SP] = registers->sp = vms_plain_address(arm_thread_state64_get_sp(state));
    registers->general_count = SP + 1;
    registers->pc = vms_plain_address(arm_thread_state64_get_pc(state));
    return true;
}
#else
enum { VECTOR_STATE = x86_FLOAT_STATE64 };

static bool read_registers(vms_port thread, struct vms_registers *registers)
{
    x86_thread_state64_t state;
    mach_msg_type_number_t count = x86_THREAD_STATE64_COUNT;
    if (thread_get_state(thread, x86_THREAD_STATE64, (thread_state_t)&state, &count) != KERN_SUCCESS)
        return false;
    const uint64_t general[] = {state.__rax, state.__rdx, state.__rcx, state.__rbx, state.__rsi, state.__rdi,
                                state.__rbp, state.__rsp, state.__r8,  state.__r9,  state.__r10, state.__r11,
                                state.__r12, state.__r13, state.__r14, state.__r15, state.__rip};
    memcpy(registers->general, general, sizeof general);
    registers->general_count = VMS_COUNT(general);
    registers->sp = state.__rsp;
    registers->pc = state.__rip;
    return true;
}
#endif

bool vms_threads_registers(struct vms_threads *threads, uint64_t id, struct vms_registers *registers)
{
    const struct thread *thread = find(threads, id);
    *registers = (struct vms_registers){.thread_pointer = thread ? thread->storage : 0};
    return thread && thread->stopped && read_registers(thread->port, registers);
}

/* Signals carry no values here. A suspended thread seems to wait whatever it was doing, so every thread is read. */
void vms_threads_kept_values(struct vms_threads *threads, struct vms_buffer *values)
{
    VMS_EACH(thread, &threads->all) {
        thread_state_data_t state;
        mach_msg_type_number_t count = THREAD_STATE_MAX;
        if (thread_get_state(thread->port, VECTOR_STATE, state, &count) == KERN_SUCCESS)
            vms_buffer_append(values, state, count * sizeof *state);
    }
}

/* Suspending a task wakes none of its threads, so there is no need for less. */
bool vms_threads_sleeping_registers(struct vms_threads *threads, uint64_t id, struct vms_registers *registers)
{
    (void)threads, (void)id, (void)registers;
    return false;
}

bool vms_threads_still_waits(struct vms_threads *threads, uint64_t id)
{
    const struct thread *thread = find(threads, id);
    struct thread_extended_info info;
    return describe(thread, &info) && thread->time_when_waiting != VMS_UNKNOWN &&
           thread->time_when_waiting == time_if_waiting(&info);
}

void vms_threads_list_waiting(struct vms_threads *threads, vms_thread_ids *ids)
{
    ids->count = 0;
    VMS_EACH(thread, &threads->all) {
        if (thread->time_when_waiting != VMS_UNKNOWN && vms_threads_still_waits(threads, thread->id))
            vms_vec_push(ids, thread->id);
    }
}

void vms_threads_wait_until(struct vms_threads *threads, uint64_t deadline_ns)
{
    VMS_EACH(thread, &threads->all) {
        if (!thread->stopped) {
            vms_threads_resume_all(threads);
            break;
        }
    }
    for (uint64_t now; (now = vms_monotonic_ns()) < deadline_ns && vms_target_is_alive(threads->target);)
        vms_sleep_ns(VMS_MIN(deadline_ns - now, EXIT_CHECK_INTERVAL));
}
