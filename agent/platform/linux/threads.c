/* Tracing takes privileges, so a worker has its broker do it. stops/ has that half. */
#include "agent/platform/threads.h"

#include <elf.h>
#include <string.h>

#include "agent/platform/broker_calls.h"
#include "agent/platform/linux/stops/control.h"
#include "agent/platform/privileges.h"
#include "common/base/file.h"

struct vms_threads {
    struct vms_target *target;
    struct vms_thread_control *control; /* outside a sandbox */
    struct vms_buffer answer, name;
};

static bool send_request(struct vms_threads *threads, const struct vms_threads_request *request)
{
    threads->answer.size = 0;
    if (!vms_is_sandboxed())
        return vms_thread_control(&threads->control, &threads->target->live->proc, request, &threads->answer);
    struct vms_broker_reply reply = vms_broker_ask(
        (struct vms_broker_call){.verb = VMS_BROKER_THREADS, .size = sizeof *request}, request, -1, NULL);
    vms_broker_read(vms_buffer_extend(&threads->answer, reply.size), reply.size);
    return reply.result != 0;
}

static bool ask(struct vms_threads *threads, enum vms_threads_verb verb, uint64_t value)
{
    return send_request(threads, &(struct vms_threads_request){.verb = verb, .value = value});
}

static void copy_answer(const struct vms_threads *threads, void *out, size_t size)
{
    if (threads->answer.size == size)
        memcpy(out, threads->answer.data, size);
}

static bool is_32_bit(const struct vms_target *target)
{
    char class;
    return vms_read_at(target->live->executable, &class, 1, EI_CLASS) == 1 && class == ELFCLASS32;
}

bool vms_threads_attach(struct vms_target *target, struct vms_threads **out, struct vms_error *err)
{
    if (is_32_bit(target))
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "run a 64-bit build of it",
                        "process %d is a 32-bit program, whose threads cannot be read", target->live->proc.pid);
    if (target->live->yama_scope) /* the kernel would log a second refusal */
        return vms_target_can_read(target, err);
    if (target->live->maps >= 0 && !target->live->modules_are_fresh && !vms_target_scan_modules(target, err))
        return false;
    struct vms_threads *threads = vms_alloc(1, sizeof *threads);
    threads->target = target;
    if (send_request(threads, &(struct vms_threads_request){VMS_THREADS_ATTACH, .code = vms_code_layout_of(target)})) {
        *out = threads;
        return true;
    }
    copy_answer(threads, err, sizeof *err);
    vms_threads_destroy(threads);
    return false;
}

void vms_threads_destroy(struct vms_threads *threads)
{
    if (!threads)
        return;
    ask(threads, VMS_THREADS_DETACH, 0);
    vms_buffer_deinit(&threads->answer);
    vms_buffer_deinit(&threads->name);
    free(threads);
}

static void ask_for_ids(struct vms_threads *threads, enum vms_threads_verb verb, vms_thread_ids *ids)
{
    ask(threads, verb, 0);
    ids->count = 0;
    for (uint64_t id, at = 0; at < threads->answer.size; at += sizeof id) {
        memcpy(&id, threads->answer.data + at, sizeof id);
        vms_vec_push(ids, id);
    }
}

void vms_threads_list(struct vms_threads *threads, vms_thread_ids *ids)
{
    ask_for_ids(threads, VMS_THREADS_LIST, ids);
}

const char *vms_threads_name(struct vms_threads *threads, uint64_t id)
{
    return vms_proc_thread_name(&threads->target->live->proc, (pid_t)id, &threads->name);
}

bool vms_threads_stop(struct vms_threads *threads, uint64_t id)
{
    return ask(threads, VMS_THREADS_STOP, id);
}

void vms_threads_resume(struct vms_threads *threads, uint64_t id)
{
    ask(threads, VMS_THREADS_RESUME, id);
}

bool vms_threads_stop_all(struct vms_threads *threads, struct vms_error *err)
{
    bool stopped = ask(threads, VMS_THREADS_STOP_ALL, 0);
    copy_answer(threads, err, sizeof *err);
    return stopped;
}

void vms_threads_resume_all(struct vms_threads *threads)
{
    ask(threads, VMS_THREADS_RESUME_ALL, 0);
}

bool vms_threads_registers(struct vms_threads *threads, uint64_t id, struct vms_registers *registers)
{
    bool was_read = ask(threads, VMS_THREADS_REGISTERS, id);
    copy_answer(threads, registers, sizeof *registers);
    return was_read;
}

bool vms_threads_sleeping_registers(struct vms_threads *threads, uint64_t id, struct vms_registers *registers)
{
    bool was_read = ask(threads, VMS_THREADS_SLEEPING_REGISTERS, id);
    copy_answer(threads, registers, sizeof *registers);
    return was_read;
}

void vms_threads_kept_values(struct vms_threads *threads, struct vms_buffer *values)
{
    ask(threads, VMS_THREADS_KEPT_VALUES, 0);
    vms_buffer_append(values, threads->answer.data, threads->answer.size);
}

bool vms_threads_still_waits(struct vms_threads *threads, uint64_t id)
{
    return ask(threads, VMS_THREADS_STILL_WAITS, id);
}

void vms_threads_list_waiting(struct vms_threads *threads, vms_thread_ids *ids)
{
    ask_for_ids(threads, VMS_THREADS_LIST_WAITING, ids);
}

void vms_threads_wait_until(struct vms_threads *threads, uint64_t deadline_ns)
{
    ask(threads, VMS_THREADS_WAIT_UNTIL, deadline_ns);
}
