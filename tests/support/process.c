#include "tests/support/process.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/wait.h>

#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"
#include "common/base/units.h"
#include "common/base/vec.h"
#include "tests/support/suite.h"

char vms_test_vmagent[PATH_MAX] = VMS_BUILD_DIR "/bin/vmagent";
char vms_test_vmclient[PATH_MAX] = VMS_BUILD_DIR "/bin/vmclient";

/* Check kills the test's process group if an assertion fails, and these are in it. */
static VMS_VEC(struct vms_test_process *) started;

struct vms_test_process *vms_test_start(const char *const *argv)
{
    struct vms_test_process *process = vms_arena_alloc(&vms_test_arena, 1, sizeof *process);
    process->out_path = vms_test_path(FORMAT(".out-%zu", started.count));
    process->err_path = vms_test_path(FORMAT(".err-%zu", started.count));
    VMS_AUTO_CLOSE int out = open(process->out_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    VMS_AUTO_CLOSE int errors = open(process->err_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    int input[2];
    ck_assert(out >= 0 && errors >= 0 && vms_os_socket_pair(input));
    struct vms_spawn spawn = {argv[0], argv, .fds = {input[0], out, errors, VMS_SPAWN_NULL}};
    struct vms_error err = {0};
    ASSERT_OK(vms_spawn(&spawn, &process->pid, &err));
    close(input[0]);
    process->input = input[1];
    vms_vec_push(&started, process);
    return process;
}

static char *find_line(const char *path, const char *text)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer output = {0};
    struct vms_error err = {0};
    ASSERT_OK(vms_read_file(path, SIZE_MAX / 2, &output, &err));
    const char *found = strstr(vms_buffer_text(&output), text);
    const char *rest = found ? found + strlen(text) : "";
    const char *end = strchr(rest, '\n');
    return end ? FORMAT("%.*s", (int)(end - rest), rest) : NULL;
}

static bool has_exited(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == pid;
}

char *vms_test_await(struct vms_test_process *process, const char *text)
{
    uint64_t deadline = vms_monotonic_ns() + 90 * VMS_SECOND;
    for (;;) {
        bool hopeless = has_exited(process->pid) || vms_monotonic_ns() > deadline;
        char *rest = find_line(process->out_path, text);
        if (!rest)
            rest = find_line(process->err_path, text);
        if (rest)
            return rest;
        if (hopeless)
            ck_abort_msg("\"%s\" never came; stderr: %.3000s", text, vms_test_read_file(process->err_path, NULL));
        vms_sleep_ns(2 * VMS_MILLISECOND);
    }
}

void vms_test_send(struct vms_test_process *process, const char *text)
{
    struct vms_error err = {0};
    ASSERT_OK(vms_write_all(process->input, text, strlen(text), "its input", &err));
}

struct vms_test_result vms_test_finish(struct vms_test_process *process, int signal_number)
{
    ck_assert(!process->reaped);
    if (signal_number)
        kill(process->pid, signal_number);
    vms_close(&process->input);
    struct vms_test_result result = {.status = vms_wait(process->pid)};
    process->reaped = true;
    result.out = vms_test_read_file(process->out_path, NULL);
    result.err = vms_test_read_file(process->err_path, NULL);
    ASSERT_LACKS(result.err, "Sanitizer");
    ASSERT_LACKS(result.err, "runtime error:");
    return result;
}

void vms_test_stop_all(void)
{
    VMS_EACH(process, &started) {
        if (!(*process)->reaped)
            vms_test_finish(*process, SIGKILL);
    }
}

struct vms_test_result vms_test_expect(struct vms_test_result result, int status, const char *file, int line)
{
    ck_assert_msg(result.status == status, "%s:%d: status %d, not %d; stderr: %.3000s", file, line, result.status,
                  status, result.err);
    if (status)
        vms_test_assert_contains(result.err, "hint", true, file, line);
    return result;
}
