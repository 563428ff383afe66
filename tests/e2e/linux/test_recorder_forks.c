/* What a child of fork inherits, and processes that have lost their main thread. */
#include "tests/support/holder.h"
#include "tests/support/recording.h"

#define FORKER TARGET("linux/forker")

enum { BLOCKS = 50000 };

static pid_t await_child(struct vms_test_process *program)
{
    return (pid_t)strtol(vms_test_await(program, "child "), NULL, 10);
}

START_TEST(a_child_has_the_heap_of_the_fork_whatever_its_parent_does_next)
{
    static const char *const ways[] = {"fork", "clone"};
    for (size_t i = 0; i < VMS_COUNT(ways); i++) {
        struct vms_test_process *program = START(VMAGENT, "run", FORKER, "racing", ways[i]);
        vms_test_await(program, "parent ");
        const struct vms_test_heap *heap = vms_test_capture(await_child(program));
        ASSERT_HOLDS(heap, "before_fork", BLOCKS, BLOCKS * 40);
        ASSERT_HOLDS(heap, "after_fork", 0, 0);
        ASSERT_HOLDS(heap, "in_child", 1, 32);
        ASSERT_CONTAINS(vms_test_stack_of(heap, "before_fork"), ";racing;");
        ck_assert_uint_eq(heap->totals.inherited_bytes, heap->totals.bytes - 32);
        ck_assert_uint_eq(vms_test_mapped(heap, "map_area").blocks, 1);
        ASSERT_LACKS(heap->missing, "blocks:");

        heap = vms_test_capture(program->pid);
        ASSERT_HOLDS(heap, "before_fork", 0, 0);
        ASSERT_HOLDS(heap, "after_fork", BLOCKS, BLOCKS * 50);
        ck_assert_uint_eq(vms_test_mapped(heap, "map_area").blocks, 2);
    }
}
END_TEST

START_TEST(a_daemon_fails_budgets_for_what_it_inherited)
{
    NEED_TO_READ_OTHERS();
    vms_test_forgo_system_debug_files();
    pid_t daemon = await_child(START(VMAGENT, "run", FORKER, "daemonize"));
    RUN_OK(VMCLIENT, "take", FORMAT("%d", daemon), "--no-store", "--find-leaks", "-o", "daemon.vmsnap");
    RUN_OK(VMCLIENT, "show", "daemon.vmsnap", "--fail-over", "3M");
    RUN_FAILS(3, VMCLIENT, "show", "daemon.vmsnap", "--fail-over", "1M");
    RUN_FAILS(3, VMCLIENT, "leaks", "daemon.vmsnap", "--fail-over", "0");
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("leaks", "daemon.vmsnap"), "0.blocks"), 1000);
}
END_TEST

START_TEST(a_child_inherits_a_sample)
{
    pid_t child = await_child(START(VMAGENT, "run", "--sample", "1K", FORKER, "racing", "fork"));
    ck_assert_double_eq_tol((double)vms_test_capture(child)->totals.bytes, BLOCKS * 40, BLOCKS * 40 * 0.15);
}
END_TEST

START_TEST(a_signal_handler_may_fork_and_return_in_the_child)
{
    struct vms_test_process *program = START(VMAGENT, "run", FORKER, "in-handler", "300");
    ASSERT_HOLDS(vms_test_capture(await_child(program)), "in_child", 1, 32);
    ASSERT_HOLDS(vms_test_capture(program->pid), "in_child", 0, 0);
    ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
}
END_TEST

START_TEST(a_child_is_recorded_under_soft_limits_and_finds_them_unchanged)
{
    static const char *const resources[] = {"size", "descriptors"};
    for (size_t i = 0; i < VMS_COUNT(resources); i++) {
        const struct vms_test_heap *heap =
            vms_test_capture(await_child(START(VMAGENT, "run", FORKER, "limited", resources[i], "soft")));
        ASSERT_HOLDS(heap, "before_fork", 1, 40);
        ASSERT_HOLDS(heap, "in_child", 1, 32);
    }
}
END_TEST

START_TEST(a_hard_limit_that_keeps_a_child_from_being_recorded_is_named)
{
    static const char *const cases[][2] = {{"size", "hard limit of 4.0 KiB on file size"},
                                           {"descriptors", "hard limit of 3 on open descriptors"}};
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        struct vms_test_process *program = START(VMAGENT, "run", FORKER, "limited", cases[i][0], "hard");
        const struct vms_test_heap *heap = vms_test_capture(await_child(program));
        ASSERT_CONTAINS(heap->missing, cases[i][1]);
        ASSERT_LACKS(heap->missing, "is not recorded");
        ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
    }
}
END_TEST

START_TEST(a_process_stays_recorded_after_its_main_thread_has_ended)
{
    const struct vms_test_heap *heap = vms_test_capture(RECORD(FORKER, "main-ends-first")->pid);
    ck_assert(heap->recorded);
    ASSERT_HOLDS(heap, "before_fork", 1, 40);
    ASSERT_HOLDS(heap, "after_fork", 1, 50);
}
END_TEST

VMS_SUITE(a_child_has_the_heap_of_the_fork_whatever_its_parent_does_next, a_daemon_fails_budgets_for_what_it_inherited,
          a_child_inherits_a_sample, a_signal_handler_may_fork_and_return_in_the_child,
          a_child_is_recorded_under_soft_limits_and_finds_them_unchanged,
          a_hard_limit_that_keeps_a_child_from_being_recorded_is_named,
          a_process_stays_recorded_after_its_main_thread_has_ended)
