/* Stopping threads, and what rests on it: sampling and the search for leaks. */
#include "tests/fakes/linux/harness.h"

#include <signal.h>

#include "agent/platform/unwind.h"
#include "common/base/spawn.h"

static struct vms_threads *attach(struct vms_target *target)
{
    struct vms_error err = {0};
    struct vms_threads *threads = NULL;
    ASSERT_OK(vms_threads_attach(target, &threads, &err));
    return threads;
}

START_TEST(the_task_is_suspended_only_while_a_thread_is_stopped)
{
    boot(0);
    struct vms_error err = {0};
    struct vms_registers registers;
    VMS_AUTO_VEC vms_thread_ids ids = {0};
    struct vms_target *target = open_target(FAKE_NOTES);
    struct vms_threads *threads = attach(target);
    vms_threads_list(threads, &ids);
    ck_assert(ids.count == 2 && ids.items[1] == FAKE_WORKER_THREAD);
    ck_assert_str_eq(vms_threads_name(threads, FAKE_WORKER_THREAD), "worker");
    ck_assert_ptr_null(vms_threads_name(threads, FAKE_MAIN_THREAD));
    ck_assert(!vms_threads_stop(threads, 1) && !vms_threads_registers(threads, FAKE_MAIN_THREAD, &registers));
    ck_assert_uint_eq(rights_held(FAKE_SUSPENSION), 0);

    ck_assert(vms_threads_stop(threads, FAKE_MAIN_THREAD) && vms_threads_stop(threads, FAKE_WORKER_THREAD));
    vms_threads_list(threads, &ids);
    vms_threads_resume(threads, FAKE_MAIN_THREAD);
    ck_assert(vms_threads_registers(threads, FAKE_WORKER_THREAD, &registers));
    ck_assert_uint_eq(registers.pc, FAKE_PROGRAM + FAKE_SPIN + 0x20);
    ck_assert_uint_eq(registers.general[3], FAKE_BLOCK(FAKE_SHAPE));
    ck_assert_uint_eq(rights_held(FAKE_SUSPENSION), 1);
    vms_threads_resume(threads, FAKE_WORKER_THREAD);
    ck_assert_uint_eq(rights_held(FAKE_SUSPENSION), 0);

    ASSERT_OK(vms_threads_stop_all(threads, &err));
    vms_threads_destroy(threads);
    vms_target_destroy(target);
    assert_clean();
}
END_TEST

START_TEST(a_thread_still_waits_until_it_has_run)
{
    boot(0);
    VMS_SCOPED(vms_target_release) struct vms_target *target = open_target(FAKE_NOTES);
    VMS_SCOPED(vms_threads_release) struct vms_threads *threads = attach(target);
    ck_assert(!vms_threads_still_waits(threads, FAKE_MAIN_THREAD));
    for (uint64_t id = FAKE_MAIN_THREAD; id <= FAKE_WORKER_THREAD; id++) {
        ck_assert(vms_threads_stop(threads, id));
        vms_threads_resume(threads, id);
    }
    ck_assert(vms_threads_still_waits(threads, FAKE_MAIN_THREAD));
    ck_assert(!vms_threads_still_waits(threads, FAKE_WORKER_THREAD));
    fake->main_thread_wakings++;
    ck_assert(!vms_threads_still_waits(threads, FAKE_MAIN_THREAD));
}
END_TEST

START_TEST(a_target_that_exits_while_stopped_leaks_nothing)
{
    boot(0);
    struct vms_error err = {0};
    VMS_AUTO_VEC vms_thread_ids ids = {0};
    struct vms_target *target = open_target(FAKE_NOTES);
    struct vms_threads *threads = attach(target);
    ASSERT_OK(vms_threads_stop_all(threads, &err));
    fake->victim = FAKE_NOTES;
    fake->exit_at_call = 1;
    vms_threads_list(threads, &ids);
    ck_assert_uint_eq(ids.count, 0);
    ck_assert(!vms_threads_stop_all(threads, &err));
    ck_assert_int_eq(err.code, VMS_ERR_GONE);
    vms_threads_wait_until(threads, UINT64_MAX);
    vms_threads_destroy(threads);
    vms_target_destroy(target);
    assert_clean();
}
END_TEST

START_TEST(all_that_a_killed_agent_held_is_what_the_kernel_releases)
{
    boot(0);
    pid_t child = fork();
    if (child == 0) {
        vms_threads_stop(attach(open_target(FAKE_NOTES)), FAKE_MAIN_THREAD);
        raise(SIGKILL);
    }
    ck_assert_int_eq(vms_wait(child), 128 + SIGKILL);
    ck_assert_uint_eq(fake->suspensions_taken, 1);
    ck_assert_uint_eq(rights_held(FAKE_SUSPENSION), 0);
}
END_TEST

static void assert_stack(struct vms_unwinder *unwinder, const struct vms_registers *registers, bool whole,
                         const uint64_t *expected)
{
    VMS_AUTO_VEC vms_addresses stack = {0};
    ck_assert_int_eq(vms_unwinder_walk(unwinder, registers, &stack), whole);
    VMS_EACH(address, &stack)
        ck_assert_uint_eq(*address, *expected++);
    ck_assert_uint_eq(*expected, 0);
}

START_TEST(a_frameless_leaf_keeps_its_caller_and_a_stale_link_is_ignored)
{
    boot(0);
    struct vms_error err = {0};
    struct vms_registers waiting, running;
    VMS_SCOPED(vms_target_release) struct vms_target *target = open_target(FAKE_NOTES);
    VMS_SCOPED(vms_threads_release) struct vms_threads *threads = attach(target);
    VMS_SCOPED(vms_unwinder_release) struct vms_unwinder *unwinder = NULL;
    ASSERT_OK(vms_unwinder_create(target, &unwinder, &err) && vms_threads_stop_all(threads, &err));
    ck_assert(vms_threads_registers(threads, FAKE_MAIN_THREAD, &waiting));
    ck_assert(vms_threads_registers(threads, FAKE_WORKER_THREAD, &running));
    assert_stack(unwinder, &waiting, true,
                 (uint64_t[]){waiting.pc + 1, FAKE_PROGRAM + FAKE_WORK + 0x10, FAKE_PROGRAM + FAKE_MAIN + 0x10,
                              FAKE_DYLD + FAKE_START + 0x10, 0});
    const uint64_t pcs[] = {running.pc, FAKE_PROGRAM + FAKE_MAIN, FAKE_LIBSYSTEM + FAKE_REDACTED, FAKE_RAW};
    for (size_t i = 0; i < VMS_COUNT(pcs); i++) {
        running.pc = pcs[i];
        assert_stack(unwinder, &running, true,
                     (uint64_t[]){running.pc + 1, FAKE_PROGRAM + FAKE_WORK + 0x20,
                                  FAKE_LIBSYSTEM + FAKE_SWIFT_FUNCTION + 0x10, 0});
    }
    running.sp += 0x1000; /* so that the frame pointer is not one */
    assert_stack(unwinder, &running, false, (uint64_t[]){running.pc + 1, 0});
}
END_TEST

VMS_SUITE(the_task_is_suspended_only_while_a_thread_is_stopped, a_thread_still_waits_until_it_has_run,
          a_target_that_exits_while_stopped_leaks_nothing, all_that_a_killed_agent_held_is_what_the_kernel_releases,
          a_frameless_leaf_keeps_its_caller_and_a_stale_link_is_ignored)
