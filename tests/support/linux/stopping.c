#include "tests/support/linux/stopping.h"

#include "agent/platform/linux/stops/status.h"
#include "agent/platform/linux/target.h"

struct vms_target *vms_test_open_target(pid_t pid)
{
    struct vms_error err = {0};
    struct vms_target *target;
    Vms__Process process = VMS__PROCESS__INIT;
    VMS_SET(&process, pid, (uint64_t)pid);
    ASSERT_OK(vms_target_open(&process, &target, &err));
    return target;
}

struct vms_test_subject vms_test_attach(struct vms_test_process *program)
{
    struct vms_error err = {0};
    struct vms_test_subject subject = {.program = program,
                                       .target = vms_test_open_target(vms_test_ready(program)->pid)};
    ASSERT_OK(vms_threads_attach(subject.target, &subject.threads, &err));
    vms_threads_list(subject.threads, &subject.ids);
    return subject;
}

void vms_test_let_go(struct vms_test_subject *subject)
{
    vms_threads_destroy(subject->threads);
    vms_target_destroy(subject->target);
    vms_vec_deinit(&subject->ids);
}

const char *vms_test_status_of(uint64_t thread, const char *key)
{
    const char *line = strstr(vms_test_read_file(FORMAT("/proc/%ju/status", (uintmax_t)thread), NULL), key);
    ck_assert_ptr_nonnull(line);
    return line + strlen(key) + strlen(":\t");
}

void vms_test_await_state(uint64_t thread, char state)
{
    while (*vms_test_status_of(thread, "State") != state)
        vms_sleep_ns(VMS_MILLISECOND);
}

/* VMS_UNKNOWN unless all are asleep. */
static uint64_t count_sleeps(const struct vms_proc *proc)
{
    VMS_AUTO_VEC vms_pids threads = {0};
    uint64_t sleeps = 0;
    ck_assert(vms_proc_list(proc->folder, "task", &threads));
    VMS_EACH(thread, &threads) {
        struct vms_thread_status status = vms_thread_status(proc, *thread);
        sleeps = vms_add(sleeps, status.state == 'S' ? status.sleeps : VMS_UNKNOWN);
    }
    return sleeps;
}

uint64_t vms_test_await_sleep(struct vms_test_process *program)
{
    VMS_SCOPED(vms_target_release) struct vms_target *target = vms_test_open_target(vms_test_ready(program)->pid);
    for (uint64_t before = VMS_UNKNOWN;; vms_sleep_ns(5 * VMS_MILLISECOND)) {
        uint64_t sleeps = count_sleeps(&target->live->proc);
        if (sleeps != VMS_UNKNOWN && sleeps == before)
            return sleeps;
        before = sleeps;
    }
}
