/* No stop changes what a system call returns, or when. The programs abort if one does. */
#include <signal.h>
#include <sys/syscall.h>

#include "agent/platform/linux/stops/inquiry.h"
#include "common/base/spawn.h"
#include "tests/support/linux/stopping.h"

#define STREAMS TARGET("linux/streams")
#define WAITS TARGET("linux/waits")

#ifdef __x86_64__
#define NEED_TRAMPOLINE()
#else
#define NEED_TRAMPOLINE() SKIP_UNLESS(false, "calls are finished only on x86-64")
#endif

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
    NEED_TRAMPOLINE();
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
    NEED_TRAMPOLINE();
    for (int filtered = 0; filtered < 2; filtered++) {
        struct vms_test_process *program = START(STREAMS, "flowing", filtered ? "filtered" : NULL);
        stop_all(program, 50);
        assert_ends_well(program);
    }
}
END_TEST

START_TEST(transfers_are_finished_when_the_tracer_is_killed_during_the_stop)
{
    NEED_TRAMPOLINE();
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
    NEED_TRAMPOLINE();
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
    NEED_TRAMPOLINE();
    for (int signals = 0; signals < 2; signals++) {
        struct vms_test_process *program = asleep(START(WAITS, "ended", signals ? "signal" : "close"));
        stop_all(program, 2);
        assert_ends_well(asleep(program));
    }
}
END_TEST

START_TEST(a_read_still_waits_for_the_least_that_its_descriptor_demands)
{
    NEED_TRAMPOLINE();
    struct vms_test_process *program = asleep(START(WAITS, "least"));
    stop_all(program, 2);
    assert_ends_well(asleep(program));
}
END_TEST

START_TEST(a_terminals_timed_read_is_still_restarted_after_a_handler)
{
    NEED_TRAMPOLINE();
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
    NEED_TRAMPOLINE();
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

START_TEST(the_time_that_a_wait_had_lasted_counts_at_its_first_stop)
{
    NEED_TRAMPOLINE();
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
#ifdef SYS_epoll_wait
        if (call.number == SYS_epoll_wait || call.number == SYS_poll)
            shortened += (int)call.arguments[call.number == SYS_poll ? 2 : 3] < 100000 - 150;
#endif
    }
    ck_assert_uint_ge(shortened, 4); /* two in epoll, and two on sockets */
    vms_test_let_go(&subject);
}
END_TEST

START_TEST(a_sample_wakes_no_thread_that_sleeps)
{
    NEED_TRAMPOLINE();
    vms_test_forgo_system_debug_files();
    struct vms_test_process *program = START(WAITS, "ended", "close");
    uint64_t sleeps = vms_test_await_sleep(program);
    const char *graph = RUN_OK(VMCLIENT, "sample", FORMAT("%d", program->pid), "--duration", "30ms");
    ASSERT_CONTAINS(graph, "write_too_much");
    ASSERT_LACKS(graph, "outer frames");
    ck_assert_uint_eq(vms_test_await_sleep(program), sleeps);
    assert_ends_well(program);
}
END_TEST

START_TEST(a_process_that_its_own_user_may_not_inspect_is_not_harmed_by_root)
{
    NEED_TRAMPOLINE();
    SKIP_UNLESS(geteuid() == 0, "it needs root");
    vms_test_forgo_system_debug_files();
    struct vms_test_process *program = asleep(START(STREAMS, "stalled", "undumpable"));
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "take", FORMAT("%d", program->pid), "--find-leaks", "--no-store"), "none found");
    assert_ends_well(program);
}
END_TEST

VMS_SUITE(a_transfer_that_is_half_done_is_finished_after_the_tracer_has_gone,
          transfers_that_flow_lose_and_repeat_nothing, transfers_are_finished_when_the_tracer_is_killed_during_the_stop,
          an_ignored_signal_changes_nothing_though_it_wakes_a_traced_thread,
          a_transfer_that_is_being_finished_still_ends_for_a_signal_or_a_closed_peer, datagrams_are_not_joined,
          a_read_still_waits_for_the_least_that_its_descriptor_demands,
          a_terminals_timed_read_is_still_restarted_after_a_handler,
          a_thread_whose_call_cannot_be_finished_is_left_asleep, timed_waits_end_while_stops_go_on_and_none_ends_early,
          the_time_that_a_wait_had_lasted_counts_at_its_first_stop, a_sample_wakes_no_thread_that_sleeps,
          a_process_that_its_own_user_may_not_inspect_is_not_harmed_by_root)
