/* Many attaches and detaches, in some of which the agent is killed. VMSNAP_ATTACHES sets how many each program gets,
 * and VMSNAP_SEED the moments. */
#include <fcntl.h>
#include <stdlib.h>

#include "agent/platform/linux/procfs.h"
#include "tests/support/linux/attaching.h"
#include "tests/support/seeded.h"

#define LONGEST_DELAY (4 * VMS_MILLISECOND)
#define LONGEST_START (300 * VMS_MILLISECOND)

enum { USUAL_ROUNDS = 20, KILL_EVERY = 3, LONGEST_STATUS = 1 << 16 };

static uint64_t setting(const char *name, uint64_t usual)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : usual;
}

struct thread_state {
    pid_t tracer;
    bool is_borrowed;
};

/* A borrowed thread blocks nearly every signal. */
static struct thread_state look_at(pid_t pid)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer status = {0};
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/status", pid);
    ck_assert(vms_proc_read(AT_FDCWD, path, LONGEST_STATUS, &status));
    const char *tracer = strstr(vms_buffer_text(&status), "\nTracerPid:") + strlen("\nTracerPid:");
    return (struct thread_state){(pid_t)strtol(tracer, NULL, 10), strstr(status.data, "\nSigBlk:\tfffffffe") != NULL};
}

/* The tracer of our program is a thread of the broker that our command started, and dies with all of it. The delay
 * counts from when the program is first seen traced, or borrowed. */
static bool kill_broker(pid_t pid, bool once_borrowed, uint64_t delay_ns)
{
    uint64_t deadline = vms_monotonic_ns() + LONGEST_START;
    for (struct thread_state state = look_at(pid); !(once_borrowed ? state.is_borrowed : state.tracer);
         state = look_at(pid)) {
        if (vms_monotonic_ns() > deadline)
            return false;
        vms_sleep_ns(VMS_MILLISECOND / 50);
    }
    if (delay_ns)
        vms_sleep_ns(delay_ns);
    pid_t tracer = look_at(pid).tracer;
    return tracer && kill(tracer, SIGKILL) == 0;
}

/* Each program gets three rounds, so that many of them load the library for the first time. */
static void soak(const char *mode, const char *kind, const char *argument)
{
    uint64_t seed = setting("VMSNAP_SEED", 1), rounds = setting("VMSNAP_ATTACHES", USUAL_ROUNDS);
    uint64_t kills = 0, alone = 0, tried = 0, failures = 0;
    struct vms_test_process *program = NULL;
    for (uint64_t round = 0; round < rounds; round++) {
        program = program ? program : vms_test_ready(START(ATTACHABLE, mode, kind, argument));
        for (int step = 0; step < 2; step++) {
            struct vms_test_process *client = step == 0 && vms_test_below(&seed, 4) == 0
                                                  ? START(VMCLIENT, "attach", PID(program), "--sample", "4K")
                                                  : START(VMCLIENT, step ? "detach" : "attach", PID(program));
            bool once_borrowed = vms_test_below(&seed, 3);
            bool is_killed = vms_test_below(&seed, KILL_EVERY) == 0 && (step == 0 || !strcmp(mode, "wait")) &&
                             kill_broker(program->pid, once_borrowed,
                                         vms_test_below(&seed, LONGEST_DELAY) / (once_borrowed ? 8 : 1));
            alone += is_killed && look_at(program->pid).is_borrowed;
            struct vms_test_result result = vms_test_finish(client, 0);
            kills += is_killed;
            tried += !is_killed;
            failures += !is_killed && result.status;
            if (!is_killed && result.status)
                printf("%s %s: %s", mode, kind, result.err);
        }
        if (round % 3 == 2 || round + 1 == rounds) {
            vms_test_assert_unharmed(program);
            program = NULL;
        }
    }
    printf("%s %s: %ju commands, %ju killed (%ju with a thread borrowed), %ju failed\n", mode, kind,
           (uintmax_t)(tried + kills), (uintmax_t)kills, (uintmax_t)alone, (uintmax_t)failures);
    ck_assert_uint_le(failures, 1 + tried / 50);
}

/* The thread waits a moment for the agent that has gone, and the signal comes meanwhile. */
START_TEST(a_thread_that_goes_back_alone_has_its_wait_ended_by_a_signal)
{
    NEED_TO_ATTACH();
    static const char *const calls[] = {"pause", "nanosleep", "epoll", "recv", "read", "restarted-read"};
    for (size_t i = 0; i < VMS_COUNT(calls);) {
        const char *call = calls[i];
        struct vms_test_process *program = vms_test_ready(START(ATTACHABLE, "wait", call, "600000"));
        struct vms_test_process *client = START(VMCLIENT, "attach", PID(program));
        i += kill_broker(program->pid, true, 0) && look_at(program->pid).is_borrowed;
        if (strcmp(call, "restarted-read") == 0) { /* this one must not end it */
            kill(program->pid, SIGUSR1);
            vms_test_await(program, "handled");
            WAIT_UNTIL(strncmp(RUN_OK("cat", FORMAT("/proc/%d/syscall", program->pid)), "0 ", 2) == 0);
        }
        vms_test_assert_unharmed(program);
        vms_test_finish(client, 0);
    }
}
END_TEST

#define SOAK(name, ...)    \
    START_TEST(name)       \
    {                      \
        NEED_TO_ATTACH();  \
        soak(__VA_ARGS__); \
    }                      \
    END_TEST

SOAK(a_program_that_allocates_is_unharmed, "busy", "allocate", PLUGIN)
SOAK(a_program_that_throws_is_unharmed, "busy", "throw", PLUGIN)
SOAK(a_program_that_forks_is_unharmed, "busy", "fork", PLUGIN)
SOAK(a_program_that_loads_libraries_is_unharmed, "busy", "load", PLUGIN)
SOAK(a_program_that_uses_vector_registers_is_unharmed, "busy", "vectors", PLUGIN)
SOAK(a_program_with_threads_is_unharmed, "busy", "threads", PLUGIN)
SOAK(a_program_that_sleeps_is_unharmed, "wait", "nanosleep", "70")
SOAK(a_program_that_polls_is_unharmed, "wait", "poll", "70")
SOAK(a_program_that_selects_is_unharmed, "wait", "select", "70")
SOAK(a_program_that_reads_is_unharmed, "wait", "read", "0")

VMS_SUITE(a_thread_that_goes_back_alone_has_its_wait_ended_by_a_signal, a_program_that_allocates_is_unharmed,
          a_program_that_throws_is_unharmed, a_program_that_forks_is_unharmed,
          a_program_that_loads_libraries_is_unharmed, a_program_that_uses_vector_registers_is_unharmed,
          a_program_with_threads_is_unharmed, a_program_that_sleeps_is_unharmed, a_program_that_polls_is_unharmed,
          a_program_that_selects_is_unharmed, a_program_that_reads_is_unharmed)
