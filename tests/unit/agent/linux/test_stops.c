/* No stop changes what a system call returns, or when. The programs abort if one does. */
#include <limits.h>
#include <signal.h>
#include <sys/syscall.h>

#include "agent/platform/linux/stops/queries.h"
#include "agent/platform/linux/stops/scratch_register.h"
#include "common/base/spawn.h"
#include "tests/support/linux/stopping.h"

#define STREAMS TARGET("linux/streams")
#define WAITS TARGET("linux/waits")

static void assert_ends_well(struct vms_test_process *program)
{
    struct vms_test_result result = vms_test_finish(program, 0);
    ck_assert_msg(result.status == 0, "status %d: %s", result.status, result.err);
}

static void stop_all(struct vms_test_process *program, int times)
{
    struct vms_error err = {0};
    struct vms_test_subject subject = vms_test_attach(program);
    for (int i = 0; i < times; i++) {
        ASSERT_OK(vms_threads_stop_all(subject.threads, &err));
        vms_threads_resume_all(subject.threads);
        vms_sleep_ns((uint64_t)(i % 3) * VMS_MILLISECOND);
    }
    vms_test_let_go(&subject);
}

static struct vms_test_process *asleep(struct vms_test_process *program)
{
    vms_test_await_sleep(program);
    return program;
}

START_TEST(a_transfer_that_is_half_done_is_finished_after_the_tracer_has_gone)
{
    for (int filtered = 0; filtered < 2; filtered++) {
        struct vms_test_process *program = START(STREAMS, "stalled", filtered ? "filtered" : NULL);
        stop_all(asleep(program), 1);
        stop_all(asleep(program), 3);
        assert_ends_well(program);
    }
}
END_TEST

START_TEST(transfers_that_flow_lose_and_repeat_nothing)
{
    for (int filtered = 0; filtered < 2; filtered++) {
        struct vms_test_process *program = START(STREAMS, "flowing", filtered ? "filtered" : NULL);
        stop_all(program, 50);
        assert_ends_well(program);
    }
}
END_TEST

START_TEST(transfers_are_finished_when_the_tracer_is_killed_during_the_stop)
{
    struct vms_test_process *program = asleep(START(STREAMS, "stalled"));
    pid_t tracer = fork();
    if (!tracer) {
        struct vms_error err = {0};
        if (vms_threads_stop_all(vms_test_attach(program).threads, &err))
            raise(SIGKILL);
        _exit(EXIT_FAILURE);
    }
    ck_assert_int_eq(vms_wait(tracer), 128 + SIGKILL);
    assert_ends_well(program);
}
END_TEST

START_TEST(an_ignored_signal_changes_nothing_though_it_wakes_a_traced_thread)
{
    struct vms_test_subject subject = vms_test_attach(asleep(START(STREAMS, "stalled")));
    uint64_t sleeps = vms_test_await_sleep(subject.program);
    VMS_EACH(id, &subject.ids)
        syscall(SYS_tgkill, subject.program->pid, *id, SIGWINCH);
    ck_assert_uint_gt(vms_test_await_sleep(subject.program), sleeps);
    vms_test_let_go(&subject);
    assert_ends_well(subject.program);
}
END_TEST

START_TEST(a_transfer_that_is_being_finished_still_ends_for_a_signal_or_a_closed_peer)
{
    for (int signals = 0; signals < 2; signals++) {
        struct vms_test_process *program = asleep(START(WAITS, "ended", signals ? "signal" : "close"));
        stop_all(program, 2);
        assert_ends_well(asleep(program));
    }
}
END_TEST

START_TEST(a_read_still_waits_for_the_least_that_its_descriptor_demands)
{
    struct vms_test_process *program = asleep(START(WAITS, "least"));
    stop_all(program, 2);
    assert_ends_well(asleep(program));
}
END_TEST

START_TEST(a_terminals_timed_read_is_still_restarted_after_a_handler)
{
    struct vms_test_process *program = asleep(START(WAITS, "restarted"));
    stop_all(program, 2);
    assert_ends_well(asleep(program));
}
END_TEST

START_TEST(datagrams_are_not_joined)
{
    struct vms_test_process *program = START(WAITS, "datagrams");
    stop_all(program, 100);
    assert_ends_well(program);
}
END_TEST

START_TEST(a_thread_whose_call_cannot_be_finished_is_left_asleep)
{
    for (int lingers = 0; lingers < 2; lingers++) {
        struct vms_error err = {0};
        struct vms_test_subject subject = vms_test_attach(asleep(START(WAITS, lingers ? "linger" : "control")));
        ck_assert(!vms_threads_stop_all(subject.threads, &err));
        ASSERT_CONTAINS(err.message, "whose result a stop would change");
        vms_test_let_go(&subject);
        assert_ends_well(subject.program);
    }
}
END_TEST

/* The process runs for a hundredth of the time, so a timeout that began again or stood still would not end. */
START_TEST(timed_waits_end_while_stops_go_on_and_none_ends_early)
{
    for (int filtered = 0; filtered < 2; filtered++) {
        struct vms_error err = {0};
        struct vms_test_subject subject = vms_test_attach(START(WAITS, "timed", "400", filtered ? "filtered" : NULL));
        for (int stops = 0; vms_threads_stop_all(subject.threads, &err); stops++) {
            ck_assert_int_lt(stops, 30);
            vms_sleep_ns(100 * VMS_MILLISECOND);
            vms_threads_resume_all(subject.threads);
            vms_sleep_ns(VMS_MILLISECOND);
        }
        vms_test_let_go(&subject);
        assert_ends_well(subject.program);
    }
}
END_TEST

/* Of a wait in epoll or in the trampoline's poll. */
static long milliseconds_left(struct vms_target *target, const struct vms_call *call)
{
#ifdef SYS_epoll_wait
    (void)target;
    if (call->number == SYS_epoll_wait || call->number == SYS_poll)
        return (int)call->arguments[call->number == SYS_poll ? 2 : 3];
#else
    struct timespec left;
    if (call->number == SYS_epoll_pwait)
        return (int)call->arguments[3];
    if (call->number == SYS_ppoll && call->arguments[0] &&
        vms_target_read(target, call->arguments[2], &left, sizeof left))
        return left.tv_sec * 1000 + left.tv_nsec / 1000000;
#endif
    return LONG_MAX;
}

START_TEST(the_time_that_a_wait_had_lasted_counts_at_its_first_stop)
{
    SKIP_UNLESS(access("/proc/self/sched", R_OK) == 0, "this kernel does not say when a thread last ran");
    struct vms_test_subject subject = vms_test_attach(asleep(START(WAITS, "timed", "100000")));
    vms_test_let_go(&subject);
    vms_sleep_ns(300 * VMS_MILLISECOND);
    stop_all(subject.program, 1);
    subject = vms_test_attach(asleep(subject.program));
    size_t shortened = 0;
    VMS_EACH(id, &subject.ids) {
        struct vms_call call;
        ck_assert(vms_call_parse(vms_test_read_file(FORMAT("/proc/%ju/syscall", (uintmax_t)*id), NULL), &call));
        shortened += milliseconds_left(subject.target, &call) < 100000 - 150;
    }
    ck_assert_uint_ge(shortened, 4); /* two in epoll, and two on sockets */
    vms_test_let_go(&subject);
}
END_TEST

START_TEST(a_sample_wakes_no_thread_that_sleeps)
{
    vms_test_forgo_system_debug_files();
    struct vms_test_process *program = START(WAITS, "ended", "close");
    uint64_t sleeps = vms_test_await_sleep(program);
    const char *graph = RUN_OK(VMCLIENT, "sample", FORMAT("%d", program->pid), "--duration", "30ms");
    ASSERT_CONTAINS(graph, "write_too_much");
    ASSERT_LACKS(graph, "outer frames");
#ifdef __aarch64__ /* /proc does not show the link register, so each of the two is stopped once and sleeps again */
    sleeps += 2 * 2;
#endif
    ck_assert_uint_eq(vms_test_await_sleep(program), sleeps);
    assert_ends_well(program);
}
END_TEST

START_TEST(a_process_that_its_own_user_may_not_inspect_is_not_harmed_by_root)
{
    SKIP_UNLESS(geteuid() == 0, "it needs root");
    vms_test_forgo_system_debug_files();
    struct vms_test_process *program = asleep(START(STREAMS, "stalled", "undumpable"));
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "take", FORMAT("%d", program->pid), "--find-leaks", "--no-store"), "none found");
    assert_ends_well(program);
}
END_TEST

START_TEST(a_signal_that_comes_during_a_stop_ends_the_wait)
{
    struct vms_error err = {0};
    struct vms_test_subject subject = vms_test_attach(asleep(START(WAITS, "signalled")));
    ASSERT_OK(vms_threads_stop_all(subject.threads, &err));
    VMS_EACH(id, &subject.ids) {
        if (*id != (uint64_t)subject.program->pid)
            syscall(SYS_tgkill, subject.program->pid, *id, SIGUSR1);
    }
    vms_test_let_go(&subject);
    assert_ends_well(subject.program);
}
END_TEST

/* The code is only read, so any CPU can test this. */
START_TEST(arm64_code_that_may_need_x17_after_a_call_is_told_from_code_that_cannot)
{
    const uint32_t ret = 0xd65f03c0, mov_x0_x17 = 0xaa1103e0;
    const struct {
        bool is_free;
        uint32_t code[4];
    } cases[] = {
        {true, {0xb140041f, 0x54000048, ret, 0x94000010}}, /* cmn x0, #4096; b.hi +8; ret; bl */
        {true, {0x14000002, mov_x0_x17, ret}},             /* b +8 */
        {true, {0x91004400, 0xb5ffffe0, ret}},             /* add x0, x0, #17; cbnz x0, -4 */
        {false, {mov_x0_x17, ret}},
        {false, {0x37f80040, ret, mov_x0_x17, ret}}, /* tbnz w0, #31, +8 */
        {false, {0xa90047e0, ret}},                  /* stp x0, x17, [sp] */
        {false, {0xd63f0220}},                       /* blr x17 */
        {false, {0xd61f0020}},                       /* br x1 */
    };
    struct vms_target *self = vms_test_open_target(getpid());
    for (size_t i = 0; i < VMS_COUNT(cases); i++)
        ck_assert_msg(vms_scratch_register_is_free(self, (uintptr_t)cases[i].code) == cases[i].is_free, "case %zu", i);
    ck_assert(!vms_scratch_register_is_free(self, 0));
    vms_target_destroy(self);
}
END_TEST

VMS_SUITE(a_signal_that_comes_during_a_stop_ends_the_wait,
          arm64_code_that_may_need_x17_after_a_call_is_told_from_code_that_cannot,
          a_transfer_that_is_half_done_is_finished_after_the_tracer_has_gone,
          transfers_that_flow_lose_and_repeat_nothing, transfers_are_finished_when_the_tracer_is_killed_during_the_stop,
          an_ignored_signal_changes_nothing_though_it_wakes_a_traced_thread,
          a_transfer_that_is_being_finished_still_ends_for_a_signal_or_a_closed_peer, datagrams_are_not_joined,
          a_read_still_waits_for_the_least_that_its_descriptor_demands,
          a_terminals_timed_read_is_still_restarted_after_a_handler,
          a_thread_whose_call_cannot_be_finished_is_left_asleep, timed_waits_end_while_stops_go_on_and_none_ends_early,
          the_time_that_a_wait_had_lasted_counts_at_its_first_stop, a_sample_wakes_no_thread_that_sleeps,
          a_process_that_its_own_user_may_not_inspect_is_not_harmed_by_root)
