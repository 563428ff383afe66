/* Stopping the threads of real processes, which must come to no harm. */
#include <signal.h>
#include <sys/wait.h>

#include "agent/platform/linux/stops/queries.h"
#include "common/base/text.h"
#include "tests/support/linux/stopping.h"

#define THREADED TARGET("linux/threaded")

static uint64_t thread_named(struct vms_test_subject *subject, const char *name)
{
    VMS_EACH(id, &subject->ids) {
        if (vms_text_equal(vms_threads_name(subject->threads, *id), name))
            return *id;
    }
    ck_abort_msg("no thread is named %s", name);
    return 0;
}

START_TEST(all_threads_stop_and_go_on_as_if_nothing_had_happened)
{
    struct vms_error err = {0};
    struct vms_test_subject subject = vms_test_attach(START(THREADED, "mixed"));
    uint64_t poller = thread_named(&subject, "poller");
    ck_assert_uint_eq(subject.ids.count, 3);
    vms_test_await_state(poller, 'S');
    ASSERT_OK(vms_threads_stop_all(subject.threads, &err));
    VMS_EACH(id, &subject.ids) {
        struct vms_registers registers;
        uint64_t word;
        ck_assert_int_eq(*vms_test_status_of(*id, "State"), 't');
        ck_assert(vms_threads_registers(subject.threads, *id, &registers));
        ck_assert_uint_eq(vms_target_read(subject.target, registers.sp, &word, sizeof word), sizeof word);
        ck_assert_uint_eq(vms_target_read(subject.target, registers.thread_pointer, &word, sizeof word), sizeof word);
    }
    vms_threads_resume_all(subject.threads);
    vms_test_let_go(&subject);
    vms_test_await_state(poller, 'S');
    ck_assert_int_eq(*vms_test_status_of(poller, "TracerPid"), '0');
    ck_assert_int_eq(vms_test_finish(subject.program, 0).status, 0);
}
END_TEST

START_TEST(a_thread_that_still_waits_need_not_be_stopped_again)
{
    struct vms_test_subject subject = vms_test_attach(START(THREADED, "mixed"));
    uint64_t poller = thread_named(&subject, "poller"), spinner = thread_named(&subject, "spinner");
    struct vms_registers registers;
    vms_test_await_state(poller, 'S');
    ck_assert(!vms_threads_still_waits(subject.threads, poller));
    ck_assert(!vms_threads_registers(subject.threads, poller, &registers));
    VMS_EACH(id, &subject.ids) {
        ck_assert(vms_threads_stop(subject.threads, *id));
        vms_threads_registers(subject.threads, *id, &registers);
        vms_threads_resume(subject.threads, *id);
    }
    vms_test_await_state(poller, 'S');
    ck_assert(vms_threads_still_waits(subject.threads, poller));
    ck_assert(!vms_threads_still_waits(subject.threads, spinner));
    VMS_AUTO_VEC vms_thread_ids waiting = {0};
    vms_threads_list_waiting(subject.threads, &waiting);
    size_t pollers = 0;
    VMS_EACH(id, &waiting) {
        ck_assert_uint_ne(*id, spinner);
        pollers += *id == poller;
    }
    ck_assert_uint_eq(pollers, 1);
    vms_test_let_go(&subject);
}
END_TEST

START_TEST(threads_that_come_and_go_are_followed_and_keep_their_signals)
{
    struct vms_error err = {0};
    struct vms_test_subject subject = vms_test_attach(START(THREADED, "lively"));
    for (size_t seen_brood = 0; seen_brood<20; seen_brood += subject.ids.count> 2) {
        ASSERT_OK(vms_threads_stop_all(subject.threads, &err));
        vms_threads_list(subject.threads, &subject.ids);
        VMS_EACH(id, &subject.ids)
            ck_assert_int_eq(*vms_test_status_of(*id, "State"), 't');
        vms_threads_resume_all(subject.threads);
        vms_threads_wait_until(subject.threads, vms_monotonic_ns() + VMS_MILLISECOND / 5);
    }
    vms_test_let_go(&subject);
    ck_assert_int_eq(vms_test_finish(subject.program, 0).status, 0);
}
END_TEST

START_TEST(a_job_that_was_stopped_stays_so)
{
    struct vms_error err = {0};
    struct vms_test_process *program = vms_test_ready(START(THREADED, "idle"));
    kill(program->pid, SIGSTOP);
    vms_test_await_state((uint64_t)program->pid, 'T');
    struct vms_test_subject subject = vms_test_attach(program);
    ASSERT_OK(vms_threads_stop_all(subject.threads, &err));
    vms_threads_resume_all(subject.threads);
    vms_test_let_go(&subject);
    vms_test_await_state((uint64_t)program->pid, 'T');
    kill(program->pid, SIGCONT);
    vms_test_await_state((uint64_t)program->pid, 'S');
}
END_TEST

START_TEST(the_process_runs_on_when_its_tracer_is_killed)
{
    struct vms_test_process *program = vms_test_ready(START(THREADED, "mixed"));
    pid_t tracer = fork();
    if (!tracer) {
        struct vms_error err = {0};
        struct vms_threads *threads;
        if (vms_threads_attach(vms_test_open_target(program->pid), &threads, &err) &&
            vms_threads_stop_all(threads, &err))
            raise(SIGKILL);
        _exit(EXIT_FAILURE);
    }
    int status;
    ck_assert(waitpid(tracer, &status, 0) == tracer && WIFSIGNALED(status));
    ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
}
END_TEST

START_TEST(no_thread_is_left_after_an_exec_or_an_exit)
{
    for (int execs = 0; execs < 2; execs++) {
        struct vms_error err = {0};
        struct vms_test_subject subject =
            vms_test_attach(execs ? START(THREADED, "exec", "cat") : START(THREADED, "idle"));
        vms_test_send(subject.program, "\n");
        vms_threads_wait_until(subject.threads, UINT64_MAX);
        ck_assert(!vms_threads_stop_all(subject.threads, &err));
        ck_assert_int_eq(err.code, VMS_ERR_GONE);
        vms_test_let_go(&subject);
        ck_assert_int_eq(vms_test_finish(subject.program, 0).status, 0);
    }
}
END_TEST

START_TEST(no_kind_of_wait_fails_for_a_stop)
{
    struct vms_error err = {0};
    struct vms_test_subject subject = vms_test_attach(START(THREADED, "waits"));
    for (int stops = 0; stops < 2; stops++) {
        VMS_EACH(id, &subject.ids)
            vms_test_await_state(*id, 'S');
        ASSERT_OK(vms_threads_stop_all(subject.threads, &err));
        vms_threads_resume_all(subject.threads);
    }
    VMS_EACH(id, &subject.ids)
        vms_test_await_state(*id, 'S');
    vms_test_let_go(&subject);
    ck_assert_int_eq(vms_test_finish(subject.program, 0).status, 0);
}
END_TEST

START_TEST(a_call_is_noted_only_from_a_thread_that_is_in_one)
{
    struct vms_call call;
    ck_assert(vms_call_parse("22 0x3 0xffff10 0x1 0xffffffffffffffff 0x0 0x8 0xffff00 0xaaaa04\n", &call));
    ck_assert_mem_eq(&call, (&(struct vms_call){22, {3, 0xffff10, 1, UINT64_MAX, 0, 8}, 0xffff00, 0xaaaa04, 0}),
                     sizeof call);
    ck_assert(!vms_call_parse("running\n", &call));
    ck_assert(!vms_call_parse("-1 0xffff00 0xaaaa04\n", &call));
    ck_assert(!vms_call_parse("22 0x3 0xffff10\n", &call));
}
END_TEST

VMS_SUITE(no_kind_of_wait_fails_for_a_stop, a_call_is_noted_only_from_a_thread_that_is_in_one,
          all_threads_stop_and_go_on_as_if_nothing_had_happened, a_thread_that_still_waits_need_not_be_stopped_again,
          threads_that_come_and_go_are_followed_and_keep_their_signals, a_job_that_was_stopped_stays_so,
          the_process_runs_on_when_its_tracer_is_killed, no_thread_is_left_after_an_exec_or_an_exit)
