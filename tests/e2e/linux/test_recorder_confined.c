/* A confined program runs as it does unrecorded, and its snapshots say what became of the recording. */
#include <sys/syscall.h>

#include "tests/support/recording.h"

#define CONFINED TARGET("linux/confined")
#define NEED_SECCOMP() \
    SKIP_UNLESS(RUN(CONFINED, "allowing", "least", "kill").status == 0, "this kernel cannot filter system calls")

enum { BLOCKS = 100000 };

static const char *const actions[] = {"kill", "trap", "fail", "ignore"};

static pid_t await_child(struct vms_test_process *program)
{
    return (pid_t)strtol(vms_test_await(program, "child "), NULL, 10);
}

static void assert_all_is_recorded(struct vms_test_process *program)
{
    ASSERT_HOLDS(vms_test_capture(program->pid), "one_of_many", BLOCKS, BLOCKS * 8);
    ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
}

static void assert_filter_is_blamed(struct vms_test_process *program, pid_t pid)
{
    const struct vms_test_heap *heap = vms_test_capture(pid);
    ck_assert_str_ne(heap->totals.source, "recorder");
    ASSERT_CONTAINS(heap->missing, "seccomp filter");
    ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
}

START_TEST(recording_goes_on_under_a_filter_that_allows_what_malloc_needs)
{
    NEED_SECCOMP();
    for (size_t i = 0; i < VMS_COUNT(actions); i++)
        assert_all_is_recorded(RECORD(CONFINED, "allowing", "all-of-malloc", actions[i]));
}
END_TEST

START_TEST(recording_stops_under_a_filter_that_allows_less)
{
    NEED_SECCOMP();
    for (size_t i = 0; i < VMS_COUNT(actions); i++) {
        struct vms_test_process *program = RECORD(CONFINED, "allowing", "least", actions[i]);
        assert_filter_is_blamed(program, program->pid);
    }
    ck_assert_str_eq(RUN_OK(VMAGENT, "run", CONFINED, "strict"), "done\n");
}
END_TEST

START_TEST(a_filtered_program_may_fork)
{
    NEED_SECCOMP();
    static const char *const lists[] = {"all-of-malloc", "least"};
    for (size_t i = 0; i < VMS_COUNT(lists); i++) {
        struct vms_test_process *program = START(VMAGENT, "run", CONFINED, "forking", lists[i], "kill");
        assert_filter_is_blamed(program, await_child(program));
    }
}
END_TEST

START_TEST(a_filter_that_spares_the_recorder_may_be_inherited)
{
    NEED_SECCOMP();
    const char *call = FORMAT("%d", SYS_acct);
    assert_all_is_recorded(RECORD(CONFINED, "without", call, "kill", CONFINED, "many"));
    assert_all_is_recorded(vms_test_ready(START(CONFINED, "without", call, "kill", VMAGENT, "run", CONFINED, "many")));
}
END_TEST

START_TEST(a_program_that_inherits_a_harsher_filter_runs_unrecorded_and_fails_budgets)
{
    NEED_SECCOMP();
    vms_test_forgo_system_debug_files();
#ifdef SYS_access
    static const int calls[] = {SYS_memfd_create, SYS_socket, SYS_shmat, SYS_faccessat};
#else /* the loader itself needs faccessat */
    static const int calls[] = {SYS_memfd_create, SYS_socket, SYS_shmat, SYS_fstatfs};
#endif
    for (size_t i = 0; i < VMS_COUNT(calls); i++) {
        const char *call = FORMAT("%d", calls[i]);
        struct vms_test_process *program = RECORD(CONFINED, "without", call, "kill", CONFINED, "many");
        assert_filter_is_blamed(program, program->pid);
        RUN_OK(VMAGENT, "run", "-o", "run.vmsnap", "--find-leaks", CONFINED, "without", call, "kill", CONFINED, "many");
        RUN_FAILS(1, VMCLIENT, "show", "run.vmsnap", "--fail-over", "1G");
        ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", "run.vmsnap"), "seccomp filter");
    }
}
END_TEST

START_TEST(run_under_a_harsher_filter_starts_the_program_without_the_recorder)
{
    NEED_SECCOMP();
    struct vms_test_process *program =
        START(CONFINED, "without", FORMAT("%d", SYS_memfd_create), "kill", VMAGENT, "run", CONFINED, "many");
    ASSERT_CONTAINS(vms_test_await(program, "running it without the recorder"), "seccomp filter");
    assert_filter_is_blamed(program, vms_test_ready(program)->pid);
}
END_TEST

START_TEST(a_filtered_program_ends_well_under_a_waiter_and_passes_no_budget_unseen)
{
    NEED_SECCOMP();
    vms_test_forgo_system_debug_files();
    RUN_OK(VMAGENT, "run", "-o", "run.vmsnap", "--find-leaks", CONFINED, "allowing", "all-of-malloc", "kill");
    RUN_OK(VMCLIENT, "show", "run.vmsnap", "--fail-over", "1M");
    RUN_FAILS(1, VMCLIENT, "leaks", "run.vmsnap", "--fail-over", "1G");
    RUN_OK(VMAGENT, "run", "-o", "run.vmsnap", CONFINED, "allowing", "least", "kill");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "run.vmsnap", "--fail-over", "1G"), "seccomp filter");
}
END_TEST

/* In a user namespace of its own the agent has no privilege, as an ordinary user's has none. */
START_TEST(a_network_namespace_that_hides_a_table_is_named)
{
    SKIP_UNLESS(RUN("unshare", "-r", CONFINED, "isolated").status == 0, "this user cannot make such a namespace");
    vms_test_forgo_system_debug_files();
    const char *script = "mkfifo in out; \"$0\" run \"$1\" isolated <in >out & exec 3>in 4<out\n"
                         "read -r _ child <&4; \"$2\" take \"$child\" --no-store";
    ASSERT_CONTAINS(RUN_OK("unshare", "-r", "sh", "-ec", script, VMAGENT, CONFINED, VMCLIENT),
                    "another network namespace");
}
END_TEST

START_TEST(a_coroutine_with_1_kib_of_stack_may_allocate_and_map)
{
    assert_all_is_recorded(RECORD(CONFINED, "small-stack", "1024"));
    RUN_OK(VMAGENT, "run", "--sample", "1K", CONFINED, "small-stack", "1024");
    NEED_SECCOMP();
    assert_all_is_recorded(RECORD(CONFINED, "small-stack", "1024", "filtered"));
}
END_TEST

START_TEST(a_coroutine_with_1_kib_of_stack_may_fork_and_execute)
{
#if !defined(__x86_64__) && !defined(__aarch64__)
    SKIP_UNLESS(false, "only x86-64 and arm64 have a spare stack");
#endif
    SKIP_UNLESS(RUN(CONFINED, "small-stack", "1024", "launching").status == 0, "the C library needs more");
    RUN_OK(VMAGENT, "run", CONFINED, "small-stack", "1024", "launching");
}
END_TEST

VMS_SUITE(a_coroutine_with_1_kib_of_stack_may_fork_and_execute,
          recording_goes_on_under_a_filter_that_allows_what_malloc_needs,
          recording_stops_under_a_filter_that_allows_less, a_filtered_program_may_fork,
          a_filter_that_spares_the_recorder_may_be_inherited,
          a_program_that_inherits_a_harsher_filter_runs_unrecorded_and_fails_budgets,
          run_under_a_harsher_filter_starts_the_program_without_the_recorder,
          a_filtered_program_ends_well_under_a_waiter_and_passes_no_budget_unseen,
          a_network_namespace_that_hides_a_table_is_named, a_coroutine_with_1_kib_of_stack_may_allocate_and_map)
